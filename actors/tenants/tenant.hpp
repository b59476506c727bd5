#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/call.hpp"

namespace reprise {

/// Whom a call is charged to, and on what terms. The default is the cluster itself, which has no limits and
/// is every caller while there are no tenants.
struct Tenant {
  /// Makes `call` this tenant's, whatever it claimed. Its class is lowered if it is above the highest.
  void stamp(Call& call) const;

  uint64_t id = 0;
  Weights weights;
  CallClass highest_class = CallClass::interactive;
  Quota quota;
  std::string cache_scope;
  /// Known only where the tenants' table is.
  std::string name;
};

inline constexpr std::array<std::string_view, 3> class_names{"interactive", "agent", "batch"};
std::optional<CallClass> class_named(std::string_view name);

}  // namespace reprise
