#include "actors/session/attempt_machine.hpp"

#include <algorithm>
#include <utility>

#include "actors/session/tuning.hpp"

namespace reprise {

void AttemptMachine::submit(CallId id, Submission submission, Time now) {
  const uint32_t choices = submission.backend->choices();
  OpenCall& call = calls_.try_emplace(id, std::move(submission)).first->second;
  effects_.watch_peer(call.caller);
  for (uint32_t choice = 0; choice < choices; ++choice) call.attempts.push_back({{id, choice, 0}});
  for (uint32_t choice = 0; choice < choices; ++choice) route({id, choice, 0}, now, now);
}

void AttemptMachine::on_consumed(CallId id, uint32_t deltas) {
  const auto found = calls_.find(id);
  if (found == calls_.end()) return;
  found->second.consumed_deltas = deltas;
  for (Attempt& attempt : found->second.attempts) top_up_credit(found->second, attempt);
}

void AttemptMachine::abandon(CallId id, Time now) {
  if (!calls_.contains(id)) return abandoned_.insert(id);
  report_partial_usage(id, now);
  drop(id);
}

void AttemptMachine::route(const AttemptId& id, Time since, Time now) {
  Attempt* attempt = find_live(id);
  if (attempt == nullptr) return;
  const std::optional<Address> router = effects_.find_router();
  if (!router) {
    if (now - since >= limits::wait_for_member) return end(id.call, std::unexpected(no_router()), now);
    return effects_.route_later(id, since, tuning::session_retry_delay);
  }

  Backend& backend = *calls_.at(id.call).backend;
  *attempt = {id, Attempt::State::queued, *router, backend.position(id.choice) + limits::credit_tokens};
  JobRequest request = backend.request(id.choice);
  request.job.id = id;
  request.job.credit_tokens = attempt->credit;
  effects_.send_job(*router, request);
}

void AttemptMachine::on_routed(const AttemptId& id, const Result<Address>& worker, Time now) {
  Attempt* attempt = find_live(id);
  if (attempt == nullptr) {
    if (worker && !ended_by_workers_.contains(id)) effects_.send_cancel(*worker, id);
  } else if (attempt->state == Attempt::State::running) {
    return;  // The worker's first output overtook the router's answer.
  } else if (worker) {
    run_on(*attempt, *worker);
    // A worker that dropped the job while its link was down answers this with `Rejected`.
    if (!effects_.is_local(*worker))
      effects_.send_credit(*worker, id, attempt->credit, calls_.at(id.call).flow);
  } else if (worker.error().remedy() == Remedy::retry_elsewhere &&
             worker.error().kind() != ErrorKind::no_worker) {  // The router has waited for one already.
    fail(*attempt, worker.error(), now);
  } else {
    end(id.call, std::unexpected(worker.error()), now);
  }
}

void AttemptMachine::on_output(const Address& worker, WorkerOutput output, Time now) {
  const AttemptId id = output.progress.id;
  Attempt* attempt = find_live(id);
  if (attempt == nullptr) return effects_.send_cancel(worker, id);
  OpenCall& call = calls_.at(id.call);
  run_on(*attempt, worker);
  if (output.progress.position != call.backend->position(id.choice))
    return fail(*attempt, Error::unavailable("some of the worker's reply was lost on the way"), now);
  if (output.progress.first_token_info) previous_call_.on_first_token(id.call, worker);
  if (output.is_last()) note_ended_by_worker(*attempt);

  const Result<std::vector<Delta>> deltas = call.backend->accept(std::move(output), now);
  if (!deltas) return end(id.call, std::unexpected(deltas.error()), now);
  for (const Delta& delta : *deltas) effects_.send_delta(call.caller, id.call, delta, call.flow);
  call.sent_deltas += static_cast<uint32_t>(deltas->size());
  if (!call.backend->is_finished(id.choice)) return top_up_credit(call, *attempt);

  cancel(*attempt);  // A stop string ends a reply before its worker knows.
  const auto is_finished = [&](const Attempt& each) { return call.backend->is_finished(each.id.choice); };
  if (std::ranges::all_of(call.attempts, is_finished)) finish(id.call, now);
}

void AttemptMachine::on_rejected(const AttemptFailure& rejection, Time now) {
  Attempt* attempt = find_live(rejection.id);
  if (attempt == nullptr) return;
  note_ended_by_worker(*attempt);
  retry(*attempt, rejection, now);
}

void AttemptMachine::on_related_previous_call(CallId id, const std::optional<ReusablePrefix>& related,
                                              Time now) {
  if (calls_.contains(id)) end(id, calls_.at(id).backend->usage(related), now);
}

void AttemptMachine::on_down(const Address& peer, Time now) {
  previous_call_.on_worker_down(peer);
  std::vector<CallId> without_caller;
  std::vector<AttemptId> without_worker;
  for (auto& [id, call] : calls_) {
    call.backend->analysis().on_worker_down(peer);
    if (call.caller == peer) without_caller.push_back(id);
    for (const Attempt& attempt : call.attempts) {
      if (attempt.state == Attempt::State::running && attempt.holder == peer)
        without_worker.push_back(attempt.id);
    }
  }
  for (const CallId id : without_caller) drop(id);
  for (const AttemptId& id : without_worker) {
    if (Attempt* attempt = find_live(id)) fail(*attempt, Error::unavailable("the worker was lost"), now);
  }
}

AttemptMachine::Attempt* AttemptMachine::find_live(const AttemptId& id) {
  const auto found = calls_.find(id.call);
  if (found == calls_.end() || id.choice >= found->second.attempts.size()) return nullptr;
  Attempt& attempt = found->second.attempts[id.choice];
  return attempt.id == id && attempt.state != Attempt::State::ended ? &attempt : nullptr;
}

void AttemptMachine::run_on(Attempt& attempt, const Address& worker) {
  attempt.state = Attempt::State::running;
  if (std::exchange(attempt.holder, worker) != worker) effects_.watch_peer(worker);
}

void AttemptMachine::top_up_credit(const OpenCall& call, Attempt& attempt) {
  const uint32_t position = call.backend->position(attempt.id.choice);
  const bool is_half_used = attempt.credit <= position + limits::credit_tokens / 2;
  const bool reader_keeps_up = call.sent_deltas < call.consumed_deltas + limits::unread_deltas;
  if (attempt.state != Attempt::State::running || !is_half_used || !reader_keeps_up) return;
  attempt.credit = position + limits::credit_tokens;
  effects_.send_credit(attempt.holder, attempt.id, attempt.credit, call.flow);
}

void AttemptMachine::cancel(Attempt& attempt) {
  const Attempt::State state = std::exchange(attempt.state, Attempt::State::ended);
  if (state == Attempt::State::queued || state == Attempt::State::running)
    effects_.send_cancel(attempt.holder, attempt.id);
}

void AttemptMachine::note_ended_by_worker(Attempt& attempt) {
  attempt.state = Attempt::State::ended;
  ended_by_workers_.insert(attempt.id);
}

void AttemptMachine::fail(Attempt& attempt, Error cause, Time now) {
  const Address worker = attempt.state == Attempt::State::running ? attempt.holder : Address();
  cancel(attempt);
  retry(attempt, {attempt.id, std::move(cause), worker}, now);
}

void AttemptMachine::retry(Attempt& attempt, const AttemptFailure& failure, Time now) {
  const AttemptId id = failure.id;
  const Result<Duration> delay = calls_.at(id.call).backend->retry(failure, effects_.live_workers());
  if (!delay) return end(id.call, std::unexpected(delay.error()), now);
  attempt = {{id.call, id.choice, id.attempt + 1}};
  effects_.route_later(attempt.id, now + *delay, *delay);
}

void AttemptMachine::finish(CallId id, Time now) {
  const OpenCall& call = calls_.at(id);
  if (call.related && call.backend->should_compare_with_related())
    return effects_.request_previous_call(call.related, id, call.flow);
  end(id, call.backend->usage(std::nullopt), now);
}

void AttemptMachine::end(CallId id, const Result<Usage>& outcome, Time now) {
  if (!outcome) report_partial_usage(id, now);
  effects_.send_end(calls_.at(id).caller, id, outcome, calls_.at(id).flow);
  drop(id);
}

void AttemptMachine::report_partial_usage(CallId id, Time now) {
  const OpenCall& call = calls_.at(id);
  if (const std::optional<Usage> usage = call.backend->partial_usage(now))
    effects_.send_partial_usage(call.caller, id, *usage);
}

void AttemptMachine::drop(CallId id) {
  for (Attempt& attempt : calls_.at(id).attempts) cancel(attempt);
  calls_.erase(id);
}

}  // namespace reprise
