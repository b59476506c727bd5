#include "actors/router/admission/job_queue.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "actors/router/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {

QueuedJob* JobQueue::find(const AttemptId& id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

std::vector<QueuedJob*> JobQueue::all() {
  const auto address_of = [](auto& entry) { return &entry.second; };
  return jobs_ | std::views::transform(address_of) | std::ranges::to<std::vector>();
}

void JobQueue::add(QueuedJob queued) {
  const AttemptId id = queued.job.id;
  QueuedJob& added = jobs_.emplace(id, std::move(queued)).first->second;
  const RoutedJob& job = added.job;
  tokens_ += job.size_in_tokens();
  FairQueue<QueuedJob*>& line = added.is_held ? held_ : queue_;
  job.is_resumed() ? line.put_back(job.flow, &added) : line.push(job.flow, &added);
}

RoutedJob JobQueue::remove(QueuedJob& queued) {
  (queued.is_held ? held_ : queue_).erase(queued.job.flow, &queued);
  tokens_ -= queued.job.size_in_tokens();
  return std::move(jobs_.extract(queued.job.id).mapped().job);
}

std::vector<QueuedJob*> JobQueue::held() const {
  std::vector<QueuedJob*> jobs;
  held_.visit([&](QueuedJob* queued, bool /*in_credit*/) {
    jobs.push_back(queued);
    return true;
  });
  return jobs;
}

void JobQueue::release(QueuedJob& queued) {
  held_.erase(queued.job.flow, &queued);
  queued.is_held = false;
  queue_.push(queued.job.flow, &queued);
}

std::vector<JobQueue::ReadyJob> JobQueue::ready_jobs(uint64_t round, Time now) const {
  constexpr size_t max_per_flow = 16;
  std::vector<ReadyJob> ready_jobs;
  std::optional<Flow> last;
  size_t seen_of_flow = 0;
  bool class_is_in_credit = false;
  queue_.visit([&](QueuedJob* queued, bool within_fair_share) {
    const Flow& flow = queued->job.flow;
    // The first flow of a class is its least served.
    if (!last || last->tenant != flow.tenant || last->call_class != flow.call_class)
      class_is_in_credit = within_fair_share;
    seen_of_flow = std::exchange(last, flow) == flow ? seen_of_flow + 1 : 1;
    const bool is_overdue =
        class_is_in_credit && now - queued->job.arrived >= tuning::overdue_wait && queue_.size(flow) == 1;
    if (queued->skipped_round != round)
      ready_jobs.push_back({queued, within_fair_share || is_overdue, is_overdue});
    return seen_of_flow < max_per_flow;
  });

  enum Rank { overdue, warm, cold };
  std::ranges::stable_sort(ready_jobs, {}, [&](const ReadyJob& turn) {
    if (!turn.within_fair_share) return std::tuple(true, true, cold, 0.0);
    const QueuedJob& queued = *turn.queued;
    const bool is_interactive = queued.job.flow.call_class == CallClass::interactive;
    if (turn.is_overdue)
      return std::tuple(false, !is_interactive, overdue, Seconds(queued.job.arrived - now).count());
    const bool is_cold = 2 * queued.new_tokens > queued.job.tokens;
    return std::tuple(false, !is_interactive, is_cold ? cold : warm,
                      is_interactive ? 0 : queued.flow_service_s);
  });
  return ready_jobs;
}

std::optional<std::pair<QueuedJob*, Error>> JobQueue::job_to_shed(const Flow& flow,
                                                                  std::optional<size_t> tenant_limit) const {
  // A resumed job is never rejected, since its reply has begun. Such jobs are first in their flows, and the
  // workers bound their number.
  const auto refuse = [&](const Flow& of_tenant, const char* why) {
    QueuedJob* queued = (held_.size_of_tenant(of_tenant) > 0 ? held_ : queue_).newest_of_heaviest(of_tenant);
    return queued->job.is_resumed() ? std::nullopt : std::optional(std::pair(queued, Error::overloaded(why)));
  };
  if (tenant_limit && size_of_tenant(flow) > *tenant_limit) {
    return refuse(flow, "calls are coming much faster than the cluster can serve them; try again shortly");
  }
  if (jobs_.size() <= limits::queued_jobs && tokens_ <= limits::queued_tokens) return std::nullopt;
  return refuse(heaviest_tenant(tokens_ > limits::queued_tokens),
                "the queue of waiting calls is full; try again shortly");
}

Flow JobQueue::heaviest_tenant(bool by_tokens) const {
  std::map<uint64_t, double> weighted_sizes;
  for (const auto& [id, queued] : jobs_) {
    const RoutedJob& job = queued.job;
    weighted_sizes[job.flow.tenant] +=
        static_cast<double>(by_tokens ? job.size_in_tokens() : 1) / job.flow.tenant_weight();
  }
  return {.tenant = std::ranges::max_element(weighted_sizes, {}, [](const auto& entry) {
                      return entry.second;
                    })->first};
}

}  // namespace reprise
