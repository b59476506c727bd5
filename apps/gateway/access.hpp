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

/// The bearer key for admin routes. It is a hash of the cluster's secret, since HTTP is not encrypted and the
/// secret would let a listener join the cluster. Empty for an empty secret.
std::string admin_key_for(const std::string& secret);

/// Always false for an empty key.
bool has_bearer_key(const HttpRequest& request, const std::string& key);
/// Throws an `Error` unless the request's bearer token is `key`.
void require_admin(const HttpRequest& request, const std::string& key);

/// Finds a request's tenant from its headers and peer address. Throws an `Error` if it has none.
const Tenant& identify(const TenantTable& table, const HttpRequest& request);

/// The tenant whose API key the request carries, or null.
const Tenant* owner_of_key(const TenantTable& table, const HttpRequest& request);

/// Returns the caller's tenant, or an empty one if the rule needs none. Throws an `Error` if the caller is
/// refused.
Tenant authorize(Access access, const HttpRequest& request, const GatewayOptions& options);

}  // namespace reprise
