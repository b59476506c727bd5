#include "apps/gateway/access.hpp"

#include "apps/gateway/admin/admin_key.hpp"
#include "apps/gateway/identity.hpp"

namespace reprise {
namespace {

bool is_authenticated(const TenantTable& table, const HttpRequest& request) {
  return owner_of_key(table, request) != nullptr ||
         (!table.is_open() && !request.header(table.tenant_header).empty());
}

}  // namespace

Tenant authorize(Access access, const HttpRequest& request, const GatewayOptions& options) {
  const bool is_local = !options.is_beyond_loopback && !is_proxied(request);
  if (access == Access::anyone) return {};
  if (is_local && (access == Access::local_or_tenant || access == Access::local_or_admin)) return {};
  if (is_for_admin(access)) {
    require_admin(request, options.admin_key);
    return {};
  }
  const std::shared_ptr<const TenantTable> table = options.tenants->table();
  const Tenant& tenant = identify(*table, request);
  if (access == Access::authenticated_tenant && !is_local && !is_authenticated(*table, request))
    require_admin(request, options.admin_key);
  return tenant;
}

}  // namespace reprise
