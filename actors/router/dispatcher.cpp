#include "actors/router/dispatcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace reprise {
namespace {

Error cancelled() {
  return {Remedy::fix_request, "the job was cancelled", "cancelled"};
}

}  // namespace

size_t Dispatcher::refuse_if(const auto& reason) {
  return queue_.erase_if([&](const Ticket& ticket) {
    const std::optional<Error> error = reason(ticket);
    if (error) conclude(ticket, std::unexpected(*error));
    return error.has_value();
  });
}

WorkerView* Dispatcher::worker(const Address& address) {
  const auto found = workers_.find(address);
  return found == workers_.end() ? nullptr : &found->second;
}

void Dispatcher::lose(const Address& peer) {
  if (workers_.erase(peer) > 0) return;
  refuse_if([&](const Ticket& ticket) {
    return ticket.session == peer ? std::optional(cancelled()) : std::nullopt;
  });
}

void Dispatcher::enqueue(Ticket ticket) {
  if (ticket.tokens == 0) throw Error::invalid("the prompt has no tokens", "prompt");
  if (early_cancels_.contains(ticket.id)) throw cancelled();
  if (const auto error = obstacle(ticket, ticket.arrived)) throw Error(*error);
  if (queue_.size(ticket.flow) >= limits::queued_jobs_per_flow) {
    throw Error::overloaded(
        fmt::format("this session or user has {} calls waiting already; send fewer at once",
                    limits::queued_jobs_per_flow));
  }
  if (queue_.size() >= limits::queued_jobs || queued_tokens_ + ticket.tokens > limits::queued_tokens) {
    throw Error::overloaded("the queue of waiting calls is full; try again shortly");
  }
  queued_tokens_ += ticket.tokens;
  const Flow flow = ticket.flow;
  queue_.push(flow, std::move(ticket));
}

void Dispatcher::cancel(const AttemptId& id) {
  const auto is_it = [&](const Ticket& ticket) {
    return ticket.id == id ? std::optional(cancelled()) : std::nullopt;
  };
  if (refuse_if(is_it) == 0) early_cancels_.insert(id);
}

void Dispatcher::expire(Time now) {
  for (const WorkerView& view : workers_ | std::views::values) last_served_[view.model()] = now;
  refuse_if([&](const Ticket& ticket) { return obstacle(ticket, now); });
}

std::optional<Error> Dispatcher::obstacle(const Ticket& ticket, Time now) const {
  uint32_t longest = 0;
  for (const WorkerView& view : workers_ | std::views::values) {
    if (view.model() == ticket.model) longest = std::max(longest, view.context_tokens());
  }
  const Duration waited = now - ticket.arrived;
  if (longest > 0 && ticket.tokens >= longest) return Error::context_overflow(ticket.tokens, longest);
  const auto served = last_served_.find(ticket.model);
  const Duration unserved = served == last_served_.end() ? waited : std::min(waited, now - served->second);
  if (longest == 0 && unserved >= limits::wait_for_member) {
    return Error(Remedy::retry_elsewhere, fmt::format("no worker serves {}", in_quotes(ticket.model)),
                 "no_worker");
  }
  if (waited >= limits::queue_wait) {
    return Error::overloaded(fmt::format("no worker had room within {} minutes", limits::queue_wait.count()));
  }
  return std::nullopt;
}

std::vector<Verdict> Dispatcher::decide(Time now) {
  const auto some_room = [&] {
    return std::ranges::any_of(workers_ | std::views::values, &WorkerView::has_any_room);
  };
  std::map<std::string, size_t> passed_over;
  const auto offer = [&](const Ticket& ticket) -> std::optional<double> {
    size_t& passed = passed_over[ticket.model];
    if (passed >= limits::routing_lookahead_jobs) return std::nullopt;
    const std::optional<double> cost = dispatch(ticket, now);
    if (!cost) ++passed;
    return cost;
  };
  while (!queue_.empty() && some_room() && queue_.take(offer)) passed_over.clear();
  return std::exchange(verdicts_, {});
}

std::optional<double> Dispatcher::dispatch(const Ticket& ticket, Time now) {
  const RouteRequest request{ticket.id, ticket.flow, ticket.tokens, ticket.keys, now - ticket.arrived};
  const std::vector<Address> addresses = eligible_workers(ticket);
  std::vector<Candidate> candidates;
  candidates.reserve(addresses.size());
  for (const Address& address : addresses) candidates.push_back(workers_.at(address).appraise(request));
  if (std::ranges::none_of(candidates, &Candidate::has_room)) return std::nullopt;

  const std::optional<Route> route = policy_->choose(request, candidates);
  if (!route || !candidates.at(route->worker).has_room) return std::nullopt;
  const Candidate& chosen = candidates[route->worker];
  workers_.at(addresses[route->worker]).dispatched(request, chosen.cached_tokens);
  const bool fetches = route->source && *route->source != route->worker;
  conclude(ticket, Assignment{addresses[route->worker], fetches ? addresses.at(*route->source) : Address{}});
  return ticket.tokens - chosen.cached_tokens;
}

std::vector<Address> Dispatcher::eligible_workers(const Ticket& ticket) const {
  std::vector<Address> welcome;
  std::vector<Address> avoided;
  for (const auto& [address, view] : workers_) {
    if (view.model() != ticket.model || ticket.tokens >= view.context_tokens()) continue;
    (std::ranges::contains(ticket.avoid, address) ? avoided : welcome).push_back(address);
  }
  return welcome.empty() ? avoided : welcome;
}

void Dispatcher::conclude(const Ticket& ticket, Result<Assignment> outcome) {
  queued_tokens_ -= ticket.tokens;
  verdicts_.push_back({ticket.id, std::move(outcome)});
}

}  // namespace reprise
