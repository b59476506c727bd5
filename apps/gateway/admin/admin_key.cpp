#include "apps/gateway/admin/admin_key.hpp"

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

}  // namespace reprise
