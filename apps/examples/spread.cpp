// A round-robin routing policy that has the chosen worker fetch the call's cached KV blocks.

#include "actors/cluster/plugin.hpp"
#include "actors/router/routing_policy.hpp"

namespace {

using reprise::Candidate;

class Spread : public reprise::RoutingPolicy {
 public:
  explicit Spread(const reprise::Settings& settings) {
    if (const auto tokens = settings.find("min_fetch_tokens"))
      min_fetch_tokens_ = tokens->as_int(0, 1'000'000);
  }

  std::optional<reprise::Route> choose(const reprise::RouteRequest& request,
                                       std::span<const Candidate> candidates) override {
    size_t next = turn_ % candidates.size();
    while (!candidates[next].has_room) next = (next + 1) % candidates.size();  // At least one has room.

    // Batch work waits for an idle worker.
    if (request.flow.call_class == reprise::CallClass::batch && candidates[next].load.sequences > 0)
      return std::nullopt;
    turn_ = next + 1;

    const Candidate& chosen = candidates[next];
    const int64_t elsewhere = chosen.tokens.total() - chosen.own_tokens();
    return reprise::Route{.worker = next, .fetch = elsewhere >= min_fetch_tokens_};
  }

 private:
  int64_t min_fetch_tokens_ = 64;
  size_t turn_ = 0;
};

REPRISE_ROUTING_POLICY("spread", Spread);

}  // namespace
