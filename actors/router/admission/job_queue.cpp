#include "actors/router/admission/job_queue.hpp"

#include <algorithm>
#include <tuple>

#include "actors/router/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {

QueuedJob* JobQueue::find(const AttemptId& id) {
  const auto found = waiters_.find(id);
  return found == waiters_.end() ? nullptr : &found->second;
}

std::vector<QueuedJob*> JobQueue::all() {
  std::vector<QueuedJob*> waiters;
  waiters.reserve(waiters_.size());
  for (auto& [id, waiter] : waiters_) waiters.push_back(&waiter);
  return waiters;
}

void JobQueue::add(QueuedJob waiter) {
  const AttemptId id = waiter.ticket.id;
  QueuedJob& added = waiters_.emplace(id, std::move(waiter)).first->second;
  const RoutedJob& ticket = added.ticket;
  tokens_ += ticket.size_in_tokens();
  FairQueue<QueuedJob*>& line = added.is_held ? held_ : queue_;
  ticket.is_resumed() ? line.put_back(ticket.flow, &added) : line.push(ticket.flow, &added);
}

RoutedJob JobQueue::remove(QueuedJob& waiter) {
  (waiter.is_held ? held_ : queue_).erase(waiter.ticket.flow, &waiter);
  tokens_ -= waiter.ticket.size_in_tokens();
  return std::move(waiters_.extract(waiter.ticket.id).mapped().ticket);
}

std::vector<QueuedJob*> JobQueue::held() const {
  std::vector<QueuedJob*> waiters;
  held_.visit([&](QueuedJob* waiter, bool /*in_credit*/) {
    waiters.push_back(waiter);
    return true;
  });
  return waiters;
}

void JobQueue::release(QueuedJob& waiter) {
  held_.erase(waiter.ticket.flow, &waiter);
  waiter.is_held = false;
  queue_.push(waiter.ticket.flow, &waiter);
}

std::vector<JobQueue::Turn> JobQueue::turns(uint64_t round, Time now) const {
  constexpr size_t most_of_one_flow = 16;
  std::vector<Turn> turns;
  std::optional<Flow> last;
  size_t seen_of_flow = 0;
  bool class_is_in_credit = false;
  queue_.visit([&](QueuedJob* waiter, bool in_credit) {
    const Flow& flow = waiter->ticket.flow;
    // The first flow of a class is its least served.
    if (!last || last->tenant != flow.tenant || last->call_class != flow.call_class)
      class_is_in_credit = in_credit;
    seen_of_flow = std::exchange(last, flow) == flow ? seen_of_flow + 1 : 1;
    const bool is_overdue =
        class_is_in_credit && now - waiter->ticket.arrived >= tuning::overdue_wait && queue_.size(flow) == 1;
    if (waiter->passed_round != round) turns.push_back({waiter, in_credit || is_overdue, is_overdue});
    return seen_of_flow < most_of_one_flow;
  });

  enum Rank { overdue, warm, cold };
  std::ranges::stable_sort(turns, {}, [&](const Turn& turn) {
    if (!turn.in_credit) return std::tuple(true, true, cold, 0.0);
    const QueuedJob& waiter = *turn.waiter;
    const bool is_person = waiter.ticket.flow.call_class == CallClass::interactive;
    if (turn.is_overdue)
      return std::tuple(false, !is_person, overdue, Seconds(waiter.ticket.arrived - now).count());
    const bool is_cold = 2 * waiter.new_tokens > waiter.ticket.tokens;
    return std::tuple(false, !is_person, is_cold ? cold : warm, is_person ? 0 : waiter.flow_service_s);
  });
  return turns;
}

std::optional<std::pair<QueuedJob*, Error>> JobQueue::surplus(const Flow& flow,
                                                              std::optional<size_t> allowance) const {
  // A resumed job is never rejected, since its reply has begun. Such jobs are first in their flows, and the
  // workers bound their number.
  const auto refuse = [&](const Flow& of_tenant, const char* why) {
    QueuedJob* waiter = (held_.size_of_tenant(of_tenant) > 0 ? held_ : queue_).newest_of_heaviest(of_tenant);
    return waiter->ticket.is_resumed() ? std::nullopt
                                       : std::optional(std::pair(waiter, Error::overloaded(why)));
  };
  if (allowance && size_of_tenant(flow) > *allowance) {
    return refuse(flow, "calls are coming much faster than the cluster can serve them; try again shortly");
  }
  if (waiters_.size() <= limits::queued_jobs && tokens_ <= limits::queued_tokens) return std::nullopt;
  return refuse(heaviest_tenant(tokens_ > limits::queued_tokens),
                "the queue of waiting calls is full; try again shortly");
}

Flow JobQueue::heaviest_tenant(bool by_tokens) const {
  std::map<uint64_t, double> burdens;
  for (const auto& [id, waiter] : waiters_) {
    const RoutedJob& ticket = waiter.ticket;
    burdens[ticket.flow.tenant] +=
        static_cast<double>(by_tokens ? ticket.size_in_tokens() : 1) / ticket.flow.tenant_weight();
  }
  return {.tenant =
              std::ranges::max_element(burdens, {}, [](const auto& entry) { return entry.second; })->first};
}

}  // namespace reprise
