#pragma once

#include "apps/gateway/gateway.hpp"

namespace reprise {

/// Who may call a route. A caller is local if the gateway listens only on loopback and the request shows no
/// sign of a proxy.
enum class Access {
  anyone,
  /// A caller that `identify` maps to a tenant. With no tenants configured, that is everyone.
  tenant,
  local_or_tenant,
  /// A tenant that is local, has an API key or is named by a trusted proxy, or else the admin. For routes
  /// that show task names: all callers with no key are one tenant, and must not see each other's.
  authenticated_tenant,
  local_or_admin,
  /// Needs the admin key even on loopback, which the machine's other users can reach.
  admin,
};

constexpr bool is_for_admin(Access access) {
  return access == Access::local_or_admin || access == Access::admin;
}

/// Returns the caller's tenant, or an empty one if the rule needs none. Throws an `Error` if the caller is
/// refused.
Tenant authorize(Access access, const HttpRequest& request, const GatewayOptions& options);

}  // namespace reprise
