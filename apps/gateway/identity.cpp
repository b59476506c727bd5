#include "apps/gateway/identity.hpp"

#include <fmt/format.h>

namespace reprise {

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

}  // namespace reprise
