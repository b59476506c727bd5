#include "actors/router/dispatcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "actors/router/placement/route_report.hpp"
#include "actors/router/tuning.hpp"
#include "actors/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

Error cancelled() {
  return {Remedy::fix_request, "the job was cancelled", "cancelled"};
}

/// A job's expected device time, in the measure that workers report.
double expected_service_s(const RouteRequest& request, const Candidate& worker) {
  const uint32_t cached = worker.tokens.total();
  const double step_share_s = worker.cost.step_s / (worker.load.sequences + 1);
  return worker.cost.prefill_s(cached, request.tokens - cached) +
         request.reply_tokens * (worker.cost.decode_s(request.tokens) + step_share_s);
}

}  // namespace

Dispatcher::Dispatcher(std::string model, BlockDirectory& directory, std::unique_ptr<RoutingPolicy> policy)
    : model_(std::move(model)), policy_(std::move(policy)), fleet_(directory) {}

void Dispatcher::enqueue(RoutedJob ticket, Time now) {
  if (ticket.tokens == 0) throw Error::invalid("the prompt has no tokens", "prompt");
  if (early_cancels_.contains(ticket.id)) throw cancelled();
  if (room_.find(ticket.id) != nullptr || running_.contains(ticket.id))
    throw Error::invalid("this attempt is here already");
  if (const auto error = obstacle(ticket, fleet_.longest_context(), now)) throw Error(*error);

  Flow& flow = ticket.flow;
  if (ticket.class_is_guess && programs_.calls(flow) >= tuning::calls_of_one_person)
    flow.call_class = std::max(flow.call_class, CallClass::agent);
  if (room_.size(flow) >= limits::queued_jobs_per_flow && !ticket.is_resumed()) {
    throw Error::overloaded(
        fmt::format("this session or user has {} calls waiting already; send fewer at once",
                    limits::queued_jobs_per_flow));
  }
  if (quotas_.begin_job(ticket, now)) programs_.begin_call(flow);
  overload_.arrived(flow.tenant, now);
  floods_.arrived(flow, now);

  // Interactive requests and resumed jobs are never held.
  const bool may_be_held = ticket.will_return() && flow.call_class != CallClass::interactive &&
                           !ticket.is_resumed() && !working_set_.is_member(ticket.session);
  const Flow its_flow = flow;
  // Until its prefix is matched, a returning session is assumed to be cached and a new one not.
  const uint32_t new_tokens = working_set_.has_run(ticket.session) ? 0 : ticket.tokens;
  room_.add({.ticket = std::move(ticket),
             .new_tokens = new_tokens,
             .flow_service_s = programs_.service_s(its_flow),
             .is_held = may_be_held});

  auto allowance =
      overload_.allowance(its_flow.tenant, room_.size_of_tenant(its_flow), now).transform([&](size_t jobs) {
        return std::max(jobs, fleet_.size() + 1);
      });
  // Nothing is dispatched during a cold start, and that is not an overload.
  if (has_scaler_ && fleet_.longest_context() == 0) allowance.reset();
  while (const auto surplus = room_.surplus(its_flow, allowance)) refuse(*surplus->first, surplus->second);
  has_arrival_ = true;
}

void Dispatcher::cancel(const AttemptId& id) {
  QueuedJob* waiter = room_.find(id);
  waiter != nullptr ? refuse(*waiter, cancelled()) : early_cancels_.insert(id);
}

void Dispatcher::report(const Address& worker, const Load& load, std::span<const JobReport> jobs, Time now) {
  has_news_ = fleet_.report(worker, load, jobs) || has_news_;
  for (const JobReport& report : jobs) {
    const auto found = running_.find(report.id);
    if (found == running_.end() || found->second.worker != worker) continue;
    Running& job = found->second;
    const bool has_ended = report.stage == JobReport::Stage::ended;
    // The job was charged its expected cost. An overcharge is refunded only when it ends.
    if (has_ended || report.service_s > job.charged_s)
      charge(job.flow, report.service_s - std::exchange(job.charged_s, report.service_s));
    if (report.generated_tokens > job.paid_tokens)
      quotas_.spend(job.flow.tenant,
                    report.generated_tokens - std::exchange(job.paid_tokens, report.generated_tokens));
    if (report.stage != JobReport::Stage::received && !std::exchange(job.is_prefilled, true))
      floods_.prompt_ended(job.flow);
    if (job.handover && report.generated_tokens > 0) handovers_.push_back(*std::exchange(job.handover, {}));
    if (!has_ended) continue;
    typical_reply_tokens_ = std::lerp(typical_reply_tokens_, report.generated_tokens, 0.05);
    finish(report.id, job, now);
    running_.erase(found);
  }
}

void Dispatcher::lose(const Address& peer, Time now) {
  has_news_ = true;
  if (fleet_.remove(peer)) {
    last_served_ = now;
    if (reservation_ && reservation_->worker == peer) reservation_.reset();
    std::erase_if(running_, [&](const auto& entry) {
      if (entry.second.worker == peer) finish(entry.first, entry.second, now);
      return entry.second.worker == peer;
    });
    return;
  }
  working_set_.forget(peer);
  for (QueuedJob* waiter : room_.all()) {
    if (waiter->ticket.session == peer) refuse(*waiter, cancelled());
  }
}

std::vector<DispatchResult> Dispatcher::decide(Time now) {
  // An arrival frees no room, so only the new job is routed, and housekeeping is put off.
  const bool has_arrival = std::exchange(has_arrival_, false);
  if (now - last_housekeeping_ >= (has_arrival ? 20 : 5) * tick) keep_house(now);
  // Waiting changes a job's cost even when nothing else happens, but gives it no room.
  const Duration round_pause = policy_has_waiters_ ? tick : 20 * tick;
  // A large, full fleet changes all the time, and rounds that dispatch little would saturate the router.
  constexpr size_t cheap_round = 8192;
  constexpr size_t pairs_per_tick = 16'384;
  const Duration rest = weighed_in_vain_ < cheap_round
                            ? Duration()
                            : tick * std::clamp<size_t>(weighed_in_vain_ / pairs_per_tick, 1, 20);
  const Duration since = now - last_round_;
  if (since >= rest && (has_news_ || (!has_arrival && since >= round_pause))) {
    has_news_ = false;
    weighed_in_vain_ = 0;
    last_round_ = now;
    policy_has_waiters_ = false;
    ++round_;
  } else if (!has_arrival) {
    return std::exchange(verdicts_, {});
  }
  release_held(now);
  size_t lookahead = tuning::routing_lookahead_jobs;
  while (!room_.empty() && dispatch_one(lookahead, now)) ++dispatches_;
  return std::exchange(verdicts_, {});
}

void Dispatcher::keep_house(Time now) {
  last_housekeeping_ = now;
  quotas_.sweep(now);
  overload_.sweep(now);
  fleet_.set_sessions(working_set_.sweep(now));
  const uint32_t longest_context = fleet_.longest_context();
  if (longest_context > 0) last_served_ = now;
  for (QueuedJob* waiter : room_.all()) {
    if (const auto error = obstacle(waiter->ticket, longest_context, now)) refuse(*waiter, *error);
  }
}

void Dispatcher::release_held(Time now) {
  const std::vector<QueuedJob*> held = room_.held();
  if (held.empty()) return;
  const uint64_t capacity = fleet_.capacity_tokens(pool_bytes_);
  ptrdiff_t idle_workers = fleet_.idle_workers() - static_cast<ptrdiff_t>(room_.size() - held.size());
  for (QueuedJob* waiter : held) {
    const RoutedJob& ticket = waiter->ticket;
    waiter->is_guest =
        !working_set_.try_to_admit(ticket.session, ticket.flow, ticket.tokens, waiter->new_tokens, capacity);
    if (waiter->is_guest && idle_workers <= 0 && now - ticket.arrived < tuning::session_hold) continue;
    room_.release(*waiter);
    --idle_workers;
  }
}

bool Dispatcher::dispatch_one(size_t& lookahead, Time now) {
  for (const JobQueue::Turn& turn : room_.turns(round_, now)) {
    const bool has_reserved = reservation_ && reservation_->id == turn.waiter->ticket.id;
    if (lookahead == 0 && !has_reserved) continue;
    const Outcome outcome = try_to_dispatch(turn, now);
    if (outcome == Outcome::dispatched) return true;
    QueuedJob& waiter = *turn.waiter;
    waiter.passed_round = round_;
    weighed_in_vain_ += fleet_.size();
    const bool was_overtaken =
        std::exchange(waiter.dispatches_seen, dispatches_).value_or(dispatches_) != dispatches_;
    if (outcome == Outcome::no_room && turn.in_credit && was_overtaken && !waiter.overtaken_since)
      waiter.overtaken_since = now;
    if (outcome == Outcome::deferred && has_reserved) reservation_.reset();
    if (lookahead > 0) --lookahead;
  }
  return false;
}

RouteRequest Dispatcher::request_of(const RoutedJob& ticket, Time now) const {
  return {.id = ticket.id,
          .flow = ticket.flow,
          .session = ticket.session,
          .is_new_session = !working_set_.has_run(ticket.session),
          .tokens = ticket.tokens,
          .keys = ticket.keys,
          .reply_tokens = std::min(ticket.max_tokens, static_cast<uint32_t>(typical_reply_tokens_) + 1),
          .waited = now - ticket.arrived,
          .floods_people = floods_.is_in_the_way(ticket.flow, programs_.calls(ticket.flow), now)};
}

std::span<const Candidate> Dispatcher::appraise(QueuedJob& waiter, RouteRequest& request, bool in_credit) {
  Fleet::Terms terms{in_credit, waiter.ticket.avoid};
  terms.likely_tokens = waiter.ticket.likely_tokens;
  if (reservation_ && reservation_->id != request.id &&
      (!in_credit || request.flow.call_class >= reservation_->call_class))
    terms.reserved = reservation_->worker;
  const std::span<const Candidate> candidates = fleet_.appraise(request, terms);
  uint32_t cached = 0;
  // Workers that fetch from each other can all reach the same blocks, so one is enough to look at.
  for (const Candidate& worker :
       candidates | std::views::take(waiter.ticket.likely_tokens ? candidates.size() : 1))
    cached = std::max(cached, worker.tokens.total() + request.pending_tokens);
  waiter.new_tokens = request.tokens - std::min(cached, request.tokens);
  return candidates;
}

Dispatcher::Outcome Dispatcher::try_to_dispatch(const JobQueue::Turn& turn, Time now) {
  QueuedJob& waiter = *turn.waiter;
  RouteRequest request = request_of(waiter.ticket, now);
  const std::span<const Candidate> candidates = appraise(waiter, request, turn.in_credit);
  if (candidates.empty()) return Outcome::deferred;
  if (std::ranges::none_of(candidates, &Candidate::has_room)) {
    const auto free_pages = [](const Candidate& worker) {
      return int64_t{worker.load.pages} - worker.load.claimed_pages;
    };
    if (!reservation_)
      reserve_for(turn, std::ranges::max_element(candidates, {}, free_pages) - candidates.begin(), now);
    return Outcome::no_room;
  }

  const std::optional<Route> route = policy_->choose(request, candidates);
  if (route && route->worker >= candidates.size())
    throw std::out_of_range("the routing policy chose a worker that it was not shown");
  policy_has_waiters_ = policy_has_waiters_ || !route || !candidates[route->worker].has_room;
  if (!route) return Outcome::deferred;
  if (!candidates[route->worker].has_room) {
    reserve_for(turn, route->worker, now);
    return Outcome::no_room;
  }
  send(waiter, request, candidates, *route, now);
  return Outcome::dispatched;
}

void Dispatcher::reserve_for(const JobQueue::Turn& turn, size_t candidate, Time now) {
  const QueuedJob& waiter = *turn.waiter;
  // Out of credit, a flow with many old jobs could have one reservation after another.
  if (reservation_ ? reservation_->id != waiter.ticket.id : !turn.in_credit) return;
  if (!waiter.overtaken_since || now - *waiter.overtaken_since < tuning::overtaking) return;
  reservation_ = {waiter.ticket.id, waiter.ticket.flow.call_class, fleet_.address_of(candidate)};
}

void Dispatcher::send(QueuedJob& waiter, const RouteRequest& request, std::span<const Candidate> candidates,
                      const Route& route, Time now) {
  const Flow flow = request.flow;
  Assignment assignment{fleet_.address_of(route.worker),
                        {flow.call_class, programs_.service_s(flow), waiter.is_guest}};
  if (route.fetch)
    assignment.guidance.sources = fleet_.sources_for(route.worker, std::to_underlying(request.id.call));
  assignment.guidance.route = report_route(request, candidates, route);
  fleet_.delegate(route.worker, request, assignment.guidance);
  const double expected_s = expected_service_s(request, candidates[route.worker]);
  charge(flow, expected_s);
  overload_.dispatched(flow.tenant, now);
  floods_.prompt_began(flow);

  if (waiter.ticket.will_return() && !waiter.is_guest && request.id.choice == 0)
    working_set_.keep(request.session, request.tokens);
  if (request.is_new_session && !waiter.ticket.likely_tokens && !waiter.ticket.is_resumed())
    hot_prefixes_.note(waiter.ticket, (request.tokens - waiter.new_tokens) / fleet_.block_tokens(), now);
  std::optional<SessionMove> handover = handover_for(waiter, assignment.worker);
  working_set_.begin_job(request.session, flow, assignment.worker, request.tokens - waiter.new_tokens);
  RoutedJob ticket = take_out(waiter);
  running_[ticket.id] = {flow, ticket.session, assignment.worker, expected_s, 0, std::move(handover)};
  fleet_.assign(route.worker, request, std::move(ticket.keys));
  verdicts_.push_back({ticket.id, std::move(assignment)});
}

std::optional<SessionMove> Dispatcher::handover_for(const QueuedJob& waiter, const Address& worker) const {
  const RoutedJob& ticket = waiter.ticket;
  const std::optional<WorkingSet::Home> home = working_set_.home_of(ticket.session);
  if (!home || home->worker == worker || waiter.is_guest || !ticket.will_return()) return std::nullopt;
  const auto own_keys = ticket.keys | std::views::drop(home->shared_tokens / fleet_.block_tokens());
  return SessionMove{home->worker, ticket.flow.tenant, ticket.retention, {own_keys.begin(), own_keys.end()}};
}

Assignment Dispatcher::place_prefix(std::vector<BlockKey>& keys, const Flow& flow, const Address& session,
                                    std::string_view worker) {
  const uint32_t block_tokens = fleet_.block_tokens();
  const uint32_t context = fleet_.longest_context();
  // The request adds a token, and must leave room for one of a reply.
  const size_t most_blocks = context < 2 ? 0 : (context - 2) / block_tokens;
  keys.resize(std::min(keys.size(), most_blocks));
  RouteRequest request{.flow = flow,
                       .session = session,
                       .is_new_session = !working_set_.has_run(session),
                       .tokens = static_cast<uint32_t>(keys.size()) * block_tokens + 1,
                       .keys = keys,
                       .is_prefetch = true};
  const std::span<const Candidate> candidates =
      fleet_.appraise(request, {.shows_prefillers = !worker.empty()});
  request.pending_tokens = 0;
  size_t chosen = std::ranges::find(candidates, worker, &Candidate::name) - candidates.begin();
  if (worker.empty() && !candidates.empty()) chosen = expected_worker(request, candidates);
  if (chosen == candidates.size()) {
    throw Error::invalid(fmt::format("no worker{} serves {} with room for this prefix",
                                     worker.empty() ? "" : " named " + in_quotes(worker), in_quotes(model_)),
                         "worker");
  }
  keys.resize(fleet_.cached_extent(chosen));
  return {fleet_.address_of(chosen),
          {.call_class = CallClass::batch, .sources = fleet_.sources_for(chosen, flow.id)}};
}

size_t Dispatcher::expected_worker(const RouteRequest& request, std::span<const Candidate> candidates) {
  // A prefetch does not wait, so the policy is asked as if every worker had room.
  std::vector<Candidate> with_room(candidates.begin(), candidates.end());
  for (Candidate& candidate : with_room) candidate.has_room = true;
  const std::optional<Route> route = policy_->choose(request, with_room);
  if (route && route->worker < candidates.size()) return route->worker;
  return std::ranges::max_element(candidates, {}, &Candidate::own_tokens) - candidates.begin();
}

Backlog Dispatcher::backlog() {
  Backlog backlog{
      .model = model_, .active_flows = programs_.active_count(), .idle_flows = programs_.idle_count()};
  for (const QueuedJob* waiter : room_.all()) {
    ++backlog.queued.at(std::to_underlying(waiter->ticket.flow.call_class));
    backlog.queued_tokens += waiter->ticket.tokens;
  }
  for (const auto& [id, job] : running_) ++backlog.running.at(std::to_underlying(job.flow.call_class));
  return backlog;
}

std::optional<Error> Dispatcher::obstacle(const RoutedJob& ticket, uint32_t longest_context, Time now) const {
  const Duration waited = now - ticket.arrived;
  if (longest_context > 0 && ticket.tokens >= longest_context && !ticket.likely_tokens)
    return Error::context_overflow(ticket.tokens, longest_context);
  if (longest_context == 0 && !has_scaler_ &&
      std::min(waited, now - last_served_) >= limits::wait_for_member) {
    return Error(ErrorKind::no_worker, fmt::format("no worker serves {}", in_quotes(model_)));
  }
  if (waited >= limits::queue_wait) {
    return Error::overloaded(fmt::format("no worker had room within {} minutes", limits::queue_wait.count()));
  }
  return std::nullopt;
}

void Dispatcher::refuse(QueuedJob& waiter, const Error& error) {
  const RoutedJob ticket = take_out(waiter);
  verdicts_.push_back({ticket.id, std::unexpected(error)});
  if (quotas_.end_job(ticket.id.call, false)) programs_.end_call(ticket.flow);
}

RoutedJob Dispatcher::take_out(QueuedJob& waiter) {
  if (reservation_ && reservation_->id == waiter.ticket.id) {
    reservation_.reset();
    has_news_ = true;
  }
  return room_.remove(waiter);
}

void Dispatcher::charge(const Flow& flow, double seconds) {
  room_.charge(flow, seconds);
  programs_.serve(flow, seconds);
}

void Dispatcher::finish(const AttemptId& id, const Running& job, Time now) {
  if (!job.is_prefilled) floods_.prompt_ended(job.flow);
  working_set_.end_job(job.session, now);
  overload_.ended(job.flow.tenant, now);
  if (quotas_.end_job(id.call, true)) programs_.end_call(job.flow);
}

}  // namespace reprise
