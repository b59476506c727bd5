#include "actors/router/placement/baseline_policies.hpp"

#include <algorithm>
#include <tuple>

namespace reprise {
namespace {

using Candidates = std::span<const Candidate>;

size_t index_of_min(Candidates candidates, auto rank) {
  return std::ranges::min_element(candidates, {}, rank) - candidates.begin();
}

/// A policy that never defers a job, made from a function that gives a candidate's index.
template <class Pick>
class BaselinePolicy : public RoutingPolicy {
 public:
  BaselinePolicy(bool fetch, Pick pick) : fetch_(fetch), pick_(pick) {}

  std::optional<Route> choose(const RouteRequest& request, Candidates candidates) override {
    return Route{pick_(request, candidates), fetch_};
  }

 private:
  bool fetch_;
  Pick pick_;
};

std::unique_ptr<RoutingPolicy> make_baseline(bool fetch, auto pick) {
  return std::make_unique<BaselinePolicy<decltype(pick)>>(fetch, pick);
}

}  // namespace

std::unique_ptr<RoutingPolicy> make_round_robin(bool fetch) {
  return make_baseline(fetch, [turn = size_t{0}](const RouteRequest& request, Candidates candidates) mutable {
    size_t next = (turn + 1) % candidates.size();
    while (!candidates[next].has_room) next = (next + 1) % candidates.size();
    if (!request.is_prefetch) turn = next;
    return next;
  });
}

std::unique_ptr<RoutingPolicy> make_least_loaded(bool fetch) {
  return make_baseline(fetch, [](const RouteRequest& /*request*/, Candidates candidates) {
    return index_of_min(candidates, [](const Candidate& worker) {
      return std::tuple(!worker.has_room, worker.load.sequences, worker.load.prefill_tokens, worker.sessions);
    });
  });
}

std::unique_ptr<RoutingPolicy> make_sticky_sessions(bool fetch) {
  return make_baseline(fetch, [](const RouteRequest& request, Candidates candidates) {
    return index_of_min(candidates, [&](const Candidate& worker) {
      return stable_hash(worker.name, std::hash<Address>()(request.session));
    });
  });
}

}  // namespace reprise
