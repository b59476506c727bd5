#include "actors/router/least_cost.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

namespace reprise {
namespace {

/// Stands in for the rate of a worker that has not measured its own.
double typical_rate(std::span<const Candidate> candidates) {
  constexpr double guessed_tokens_per_s = 1000;
  double sum = 0;
  int measured = 0;
  for (const Candidate& candidate : candidates) {
    sum += candidate.load.prefill_tokens_per_s;
    measured += candidate.load.prefill_tokens_per_s > 0 ? 1 : 0;
  }
  return measured == 0 ? guessed_tokens_per_s : sum / measured;
}

Seconds predicted_cost(const RouteRequest& request, const Candidate& candidate, double default_rate) {
  const Load& load = candidate.load;
  const double rate = load.prefill_tokens_per_s > 0 ? load.prefill_tokens_per_s : default_rate;
  const Seconds prefill((request.tokens - candidate.cached_tokens) / rate);
  const Seconds backlog(load.prefill_tokens / rate);
  // Nobody knows when a full worker's replies will end, so the wait so far is the guess for what is left.
  const Seconds wait = candidate.has_room ? backlog : std::max<Seconds>(backlog, request.waited);
  return wait + prefill * (1 + load.sequences);
}

}  // namespace

std::optional<Route> LeastCost::choose(const RouteRequest& request, std::span<const Candidate> candidates) {
  const double default_rate = typical_rate(candidates);
  const auto rank = [&](size_t index) {
    const Candidate& candidate = candidates[index];
    return std::tuple(predicted_cost(request, candidate, default_rate), !candidate.has_room,
                      candidate.load.computed_prompt_tokens);
  };
  return Route{std::ranges::min(std::views::iota(size_t{0}, candidates.size()), {}, rank)};
}

}  // namespace reprise
