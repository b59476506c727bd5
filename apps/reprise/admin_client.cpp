#include "apps/reprise/admin_client.hpp"

#include <algorithm>

#include "apps/gateway/admin/admin_key.hpp"
#include "apps/node/secret_file.hpp"

namespace reprise {

AdminClient::AdminClient(const AdminOptions& options) {
  std::string secret;
  if (!options.file.empty()) {
    const ClusterSpec cluster = ClusterSpec::load(options.file);
    if (options.secret_file.empty() && cluster.secret_file) secret = cluster.read_secret();
    for (const NodeSpec& node : cluster.nodes)
      std::ranges::copy(gateway_urls(node), std::back_inserter(urls));
    if (urls.empty() && options.url.empty())
      throw Error::invalid(options.file + " has no gateway that can be asked from here; give --url");
  }
  if (!options.url.empty()) urls = {options.url};
  if (urls.empty()) urls = {"http://" + ServeOptions().http.text()};
  if (!options.secret_file.empty()) secret = read_secret_file(options.secret_file);
  // The key derived from the user's own secret must not go to another machine or user.
  if (secret.empty() && std::ranges::all_of(urls, is_own_loopback)) {
    try {
      secret = read_user_secret();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the gateway says so, if the route needs a key
    }
  }
  key = admin_key_for(secret);
}

JsonDocument AdminClient::ask(std::string_view route, const std::string& json) const {
  for (size_t index = 0;; ++index) {
    try {
      return ask_gateway(urls[index], key, route, {}, json);
    } catch (const Error& error) {
      if (error.remedy() != Remedy::retry_elsewhere || index + 1 == urls.size()) throw;
    }
  }
}

}  // namespace reprise
