#include "transport/link/redial_schedule.hpp"

#include <algorithm>
#include <utility>

#include "transport/tuning.hpp"

namespace reprise::link {

void RedialSchedule::set_addresses(const std::set<std::string>& addresses) {
  std::erase_if(targets_, [&](const auto& entry) { return !addresses.contains(entry.first); });
  for (const std::string& address : addresses) targets_.try_emplace(address);
}

std::vector<std::string> RedialSchedule::start_attempts(const std::function<bool(NodeId)>& is_reached) {
  std::vector<std::string> due;
  for (auto& [address, target] : targets_) {
    if (target.is_connecting || now_ < target.next_attempt || is_reached(target.found)) continue;
    target.is_connecting = true;
    // The backoff counts from the start of an attempt, so one that timed out is retried at once.
    target.next_attempt = now_ + target.backoff_ticks;
    target.backoff_ticks = std::min(2 * target.backoff_ticks, tuning::max_redial_ticks);
    due.push_back(address);
  }
  return due;
}

void RedialSchedule::on_found(const std::string& address, NodeId node) {
  const auto entry = targets_.find(address);
  if (entry == targets_.end()) return;
  Target& target = entry->second;
  target.found = node;
  target.backoff_ticks = 1;
  target.failed_attempts = 0;
  target.refusal.clear();
}

bool RedialSchedule::on_refused(const std::string& address, const std::string& cause) {
  const auto entry = targets_.find(address);
  if (entry == targets_.end()) return false;
  entry->second.next_attempt = now_ + tuning::refused_redial_ticks;
  return std::exchange(entry->second.refusal, cause) != cause;
}

bool RedialSchedule::on_attempt_ended(const std::string& address) {
  const auto entry = targets_.find(address);
  if (entry == targets_.end()) return false;
  Target& target = entry->second;
  target.is_connecting = false;
  return target.refusal.empty() && ++target.failed_attempts == tuning::attempts_before_warning;
}

}  // namespace reprise::link
