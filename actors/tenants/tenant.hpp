#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "schema/call.hpp"

namespace reprise {

/// The settings of one tenant: its fair-share weights, quota and cache scope. The default value is the
/// cluster's own tenant, which has no limits. Every caller gets it when no tenants are configured.
struct Tenant {
  /// Overwrites the call's tenant settings with these, and caps its class at `highest_class`.
  void apply_to(Call& call) const {
    call.flow.tenant = id;
    call.flow.weights = weights;
    call.quota = quota;
    call.cache_scope = cache_scope;
    if (call.flow.call_class < highest_class) {
      call.flow.call_class = highest_class;
      call.class_is_inferred = false;
    }
  }

  uint64_t id = 0;
  Weights weights;
  CallClass highest_class = CallClass::interactive;
  Quota quota;
  std::string cache_scope;
  /// Set only on a node that has the tenant table. It is not sent in messages.
  std::string name;
};

inline constexpr std::array<std::string_view, 3> class_names{"interactive", "agent", "batch"};

inline std::optional<CallClass> class_named(std::string_view name) {
  const auto* found = std::ranges::find(class_names, name);
  if (found == class_names.end()) return std::nullopt;
  return static_cast<CallClass>(found - class_names.begin());
}

}  // namespace reprise
