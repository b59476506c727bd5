#include "apps/gateway/access.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>

#include "schema/block_key.hpp"

namespace reprise {

std::string admin_key_for(const std::string& secret) {
  if (secret.empty()) return {};
  const BlockKey digest = root_key("the key for admin routes", secret);
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

bool has_bearer_key(const HttpRequest& request, const std::string& key) {
  const std::string_view given = request.bearer_token();
  return !key.empty() && given.size() == key.size() &&
         CRYPTO_memcmp(given.data(), key.data(), given.size()) == 0;
}

void require_admin(const HttpRequest& request, const std::string& key) {
  if (has_bearer_key(request, key)) return;
  throw Error(Remedy::fix_request,
              key.empty()
                  ? "this gateway has no secret, so this admin route is closed; start it with --secret-file"
                  : "this route needs the cluster's secret; run `reprise` as the cluster's user, or give it "
                    "the cluster file or --secret-file",
              "forbidden");
}

const Tenant& identify(const TenantTable& table, const HttpRequest& request) {
  if (table.is_open()) return table.own;

  if (const std::string_view name = request.header(table.tenant_header); !name.empty()) {
    if (table.trusts(request.peer)) return table.named(name);
    throw Error(
        Remedy::fix_request,
        fmt::format("{} is accepted only from a trusted proxy, which {} is not; send an API key instead",
                    table.tenant_header, in_quotes(request.peer)),
        "forbidden");
  }

  if (const Tenant* owner = owner_of_key(table, request)) return *owner;
  const bool has_key = !request.bearer_token().empty() || !request.header("x-api-key").empty();
  if (table.anonymous) return table.named(*table.anonymous);
  throw Error(Remedy::fix_request,
              has_key ? "the API key is not known here"
                      : "an API key is needed; send it as `Authorization: Bearer KEY` or `x-api-key: KEY`",
              "invalid_api_key");
}

const Tenant* owner_of_key(const TenantTable& table, const HttpRequest& request) {
  for (const std::string_view key : {request.bearer_token(), request.header("x-api-key")}) {
    if (const std::string* name = key.empty() ? nullptr : table.keys.find(key)) return &table.named(*name);
  }
  return nullptr;
}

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
  if (access != Access::authenticated_tenant || is_local) return tenant;
  const bool is_named_by_proxy = !table->is_open() && !request.header(table->tenant_header).empty();
  if (!is_named_by_proxy && owner_of_key(*table, request) == nullptr)
    require_admin(request, options.admin_key);
  return tenant;
}

}  // namespace reprise
