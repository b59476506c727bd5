#include "actors/router/placement/baseline_policies.hpp"

#include <algorithm>
#include <tuple>

namespace reprise {
namespace {

size_t index_of_min(std::span<const Candidate> candidates, auto rank) {
  return std::ranges::min_element(candidates, {}, rank) - candidates.begin();
}

class RoundRobin : public RoutingPolicy {
 public:
  explicit RoundRobin(bool fetch) : fetch_(fetch) {}

  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override {
    size_t next = turn_;
    do {
      next = (next + 1) % candidates.size();
    } while (!candidates[next].has_room);
    if (!request.is_prefetch) turn_ = next;
    return Route{next, fetch_};
  }

 private:
  bool fetch_;
  size_t turn_ = 0;
};

class LeastLoaded : public RoutingPolicy {
 public:
  explicit LeastLoaded(bool fetch) : fetch_(fetch) {}

  std::optional<Route> choose(const RouteRequest& /*request*/,
                              std::span<const Candidate> candidates) override {
    const auto load = [](const Candidate& worker) {
      return std::tuple(!worker.has_room, worker.load.sequences, worker.load.prefill_tokens, worker.sessions);
    };
    return Route{index_of_min(candidates, load), fetch_};
  }

 private:
  bool fetch_;
};

class StickySessions : public RoutingPolicy {
 public:
  explicit StickySessions(bool fetch) : fetch_(fetch) {}

  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override {
    const auto seed = [&](const Candidate& worker) {
      return stable_hash(worker.name, std::hash<Address>()(request.session));
    };
    return Route{index_of_min(candidates, seed), fetch_};
  }

 private:
  bool fetch_;
};

}  // namespace

std::unique_ptr<RoutingPolicy> make_round_robin(bool fetch) {
  return std::make_unique<RoundRobin>(fetch);
}

std::unique_ptr<RoutingPolicy> make_least_loaded(bool fetch) {
  return std::make_unique<LeastLoaded>(fetch);
}

std::unique_ptr<RoutingPolicy> make_sticky_sessions(bool fetch) {
  return std::make_unique<StickySessions>(fetch);
}

}  // namespace reprise
