#pragma once

#include "actors/tenants/tenant_table.hpp"
#include "apps/net/http.hpp"

namespace reprise {

/// Whose request this is, from its headers and its peer alone. Throws an `Error` if it is nobody's.
const Tenant& identify(const TenantTable& table, const HttpRequest& request);

/// The tenant whose API key the request bears, or null.
const Tenant* owner_of_key(const TenantTable& table, const HttpRequest& request);

}  // namespace reprise
