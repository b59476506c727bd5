#include "transport/link/redial_schedule.hpp"

#include <algorithm>
#include <utility>

#include "transport/tuning.hpp"

namespace reprise::link {

void RedialSchedule::set_addresses(const std::set<std::string>& addresses) {
  std::erase_if(targets_, [&](const auto& entry) { return !addresses.contains(entry.first); });
  for (const std::string& address : addresses) targets_.try_emplace(address);
}

std::vector<std::string> RedialSchedule::start_tries(const std::function<bool(NodeId)>& is_reached) {
  std::vector<std::string> due;
  for (auto& [address, target] : targets_) {
    if (target.is_trying || now_ < target.next_try || is_reached(target.found)) continue;
    target.is_trying = true;
    // The pause runs from the start of a try, so one that timed out is followed at once.
    target.next_try = now_ + target.pause_ticks;
    target.pause_ticks = std::min(2 * target.pause_ticks, tuning::redial_ticks);
    due.push_back(address);
  }
  return due;
}

void RedialSchedule::on_found(const std::string& address, NodeId node) {
  const auto entry = targets_.find(address);
  if (entry == targets_.end()) return;
  Target& target = entry->second;
  target.found = node;
  target.pause_ticks = 1;
  target.fruitless_tries = 0;
  target.refusal.clear();
}

bool RedialSchedule::on_refused(const std::string& address, const std::string& cause) {
  const auto entry = targets_.find(address);
  if (entry == targets_.end()) return false;
  entry->second.next_try = now_ + tuning::refused_redial_ticks;
  return std::exchange(entry->second.refusal, cause) != cause;
}

bool RedialSchedule::on_try_ended(const std::string& address) {
  const auto entry = targets_.find(address);
  if (entry == targets_.end()) return false;
  Target& target = entry->second;
  target.is_trying = false;
  return target.refusal.empty() && ++target.fruitless_tries == tuning::tries_before_warning;
}

}  // namespace reprise::link
