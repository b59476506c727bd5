#include "actors/scaler/scale_plan.hpp"

#include <ranges>

#include "actors/scaler/tuning.hpp"

namespace reprise {

double ScalePlan::measure_work(const Replicas& replicas, const Backlog& backlog) {
  double calls = backlog.queued_jobs();
  auto tokens = static_cast<double>(backlog.queued_tokens);
  double whole_replicas = 0;
  double workers = 0;
  double pool_tokens = 0;
  for (const Replica& replica : replicas | std::views::values) {
    whole_replicas += replica.workers.empty() ? 0 : 1;
    for (const Load& load : replica.workers) {
      calls += load.sequences;
      tokens += 1.0 * load.claimed_pages * load.block_tokens;
      ++workers;
      // An upstream manages its own KV cache, and does not report how much is claimed.
      if (!replica.is_upstream) pool_tokens += 1.0 * load.pages * load.block_tokens;
    }
  }
  if (whole_replicas > 0) {
    workers_each_ = workers / whole_replicas;
    tokens_each_ = pool_tokens / whole_replicas;
  }
  const double by_calls = calls / (config_.calls_per_worker * workers_each_);
  return tokens_each_ == 0 ? by_calls : std::max(by_calls, tokens / (config_.pool_share * tokens_each_));
}

void ScalePlan::note_arrivals(const Replicas& replicas, Time now) {
  std::erase_if(linked_, [&](const auto& entry) { return !replicas.contains(entry.first); });
  for (const auto& [name, replica] : replicas) {
    starting_.erase(name);
    const auto [linked, is_new] =
        linked_.try_emplace(name, now + std::chrono::ceil<Duration>(config_.start_timeout));
    // A worker that fails is restarted at once.
    if (!replica.workers.empty()) linked->second = {now + tuning::failed_start_backoff, true};
    // An upstream is named by its address, so it is matched with the oldest pending start.
    if (replica.is_upstream && is_new && !starting_.empty())
      starting_.erase(
          std::ranges::min_element(starting_, {}, [](const auto& order) { return order.second; }));
  }
}

bool ScalePlan::may_drain(const std::string& name, bool is_upstream) const {
  return is_upstream || std::ranges::contains(config_.names, name);
}

void ScalePlan::note_drain(const std::string& name, bool is_upstream) {
  if (may_drain(name, is_upstream)) drained_.insert(name);
}

bool ScalePlan::has_failed(const std::string& name, Time now) const {
  return now >= linked_.at(name).fails_at;
}

void ScalePlan::remove_failed(Actions& actions, Time now) {
  for (auto& [name, linked] : linked_) {
    if (!has_failed(name, now) || dismissed_.contains(name) || std::exchange(linked.is_removed, true))
      continue;
    // One that never had a worker has not started its actors, and so cannot drain.
    if (linked.has_had_workers) drained_.insert(name);
    (linked.has_had_workers ? actions.drain : actions.release).push_back(name);
  }
}

bool ScalePlan::is_leaving(const std::string& name, const Replica& replica) const {
  return dismissed_.contains(name) ||
         (!replica.workers.empty() && std::ranges::all_of(replica.workers, [](const Load& load) {
           return load.state == WorkerState::draining;
         }));
}

void ScalePlan::observe(const Replicas& replicas, const Backlog& backlog, bool has_had_a_call, Time now) {
  note_arrivals(replicas, now);
  status_ = {.starting = static_cast<uint32_t>(starting_.size()), .work = measure_work(replicas, backlog)};
  if (has_had_a_call) status_.work = std::max(status_.work, 1 / (config_.calls_per_worker * workers_each_));
  for (const auto& [name, replica] : replicas) {
    if (is_leaving(name, replica)) {
      ++status_.leaving;
    } else if (!has_failed(name, now)) {
      ++(std::ranges::all_of(replica.workers,
                             [](const Load& load) { return load.state == WorkerState::warming; })
             ? status_.starting
             : status_.serving);
    }
  }
  status_.wanted = hysteresis_.target(status_.work, status_.serving + status_.starting, config_, now);
}

std::optional<std::string> ScalePlan::least_busy(const Replicas& replicas) const {
  std::optional<std::string> least;
  uint64_t its_pages = 0;
  for (const auto& [name, replica] : replicas) {
    if (replica.workers.empty() || !may_drain(name, replica.is_upstream)) continue;
    uint64_t pages = 0;
    for (const Load& load : replica.workers) pages += load.claimed_pages + load.sequences;
    if (!least || pages <= its_pages) std::tie(least, its_pages) = std::pair(name, pages);
  }
  return least;
}

ScalePlan::Actions ScalePlan::act(const Replicas& replicas, Time now) {
  Actions actions;
  for (const auto& [name, since] : starting_) {
    if (now - since >= config_.start_timeout) actions.release.push_back(name);
  }
  remove_failed(actions, now);
  for (const std::string& name : drained_) {
    if (!replicas.contains(name)) actions.release.push_back(name);
  }
  for (const std::string& name : actions.release) {
    starting_.erase(name);
    dismissed_.erase(name);
    drained_.erase(name);
    releasing_.insert(name);
  }
  if (!actions.release.empty()) return actions;

  const auto& [wanted, serving, starting, leaving, work] = status_;
  for (const std::string& name : config_.names) {
    if (serving + starting + actions.start.size() >= wanted || now < next_start_) break;
    if (!replicas.contains(name) && !releasing_.contains(name) && starting_.try_emplace(name, now).second)
      actions.start.push_back(name);
  }
  // One at a time, so that none hands its blocks to another that is about to go.
  if (serving > wanted && starting + leaving == 0) {
    if (const std::optional<std::string> name = least_busy(replicas)) {
      dismissed_.insert(*name);
      drained_.insert(*name);
      actions.drain.push_back(*name);
    }
  }
  return actions;
}

void ScalePlan::start_failed(const std::string& name, Time now) {
  starting_.erase(name);
  std::ranges::stable_partition(config_.names, [&](const std::string& other) { return other != name; });
  next_start_ = now + tuning::failed_start_backoff;
}

}  // namespace reprise
