#pragma once

#include <array>
#include <ranges>
#include <vector>

#include "actors/router/placement/baseline_policies.hpp"
#include "actors/router/placement/least_cost.hpp"

namespace reprise {

/// A routing policy that `--policy` and a router's `policy` can name without a plug-in.
struct BuiltInPolicy {
  std::string_view name;
  /// Its one setting in the router's table, which is true by default and is passed to `make`.
  const char* flag;
  std::unique_ptr<RoutingPolicy> (*make)(bool flag);
};

inline constexpr auto built_in_policies = std::to_array<BuiltInPolicy>({
    {"reprise", "spare_engine",
     [](bool flag) -> std::unique_ptr<RoutingPolicy> { return std::make_unique<LeastCost>(flag); }},
    {"round_robin", "fetch", make_round_robin},
    {"least_loaded", "fetch", make_least_loaded},
    {"session", "fetch", make_sticky_sessions},
});

inline std::vector<std::string> built_in_policy_names() {
  return built_in_policies | std::views::transform(&BuiltInPolicy::name) |
         std::ranges::to<std::vector<std::string>>();
}

}  // namespace reprise
