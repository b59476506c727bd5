#pragma once

#include "actors/tenants/tenant_table.hpp"
#include "apps/net/http.hpp"

namespace reprise {

/// Finds a request's tenant from its headers and peer address. Throws an `Error` if it has none.
const Tenant& identify(const TenantTable& table, const HttpRequest& request);

/// The tenant whose API key the request carries, or null.
const Tenant* owner_of_key(const TenantTable& table, const HttpRequest& request);

}  // namespace reprise
