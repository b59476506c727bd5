#include "apps/gateway/precheck.hpp"

#include "apps/gateway/admin/admin_key.hpp"
#include "apps/gateway/identity.hpp"
#include "apps/gateway/routes.hpp"

namespace reprise {

HttpPrecheck make_precheck(const GatewayOptions& options) {
  return [sites = options.sites, tenants = options.tenants, admin_key = options.admin_key,
          is_beyond_loopback = options.is_beyond_loopback](HttpRequest& head) -> uint64_t {
    sites.add_cors_headers(head);
    const std::shared_ptr<const TenantTable> table = tenants->table();
    if (const std::optional<Error> refusal = sites.refusal_of(head, is_beyond_loopback)) {
      if (!has_bearer_key(head, admin_key) && owner_of_key(*table, head) == nullptr) throw Error(*refusal);
    }
    if (!head.has_body) return 0;
    if (!is_for_admin(access_for(head.path))) return identify(*table, head).id;
    require_admin(head, admin_key);
    return 0;
  };
}

}  // namespace reprise
