#include "apps/reprise/admin_client.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <ranges>
#include <sstream>
#include <vector>

#include "apps/gateway/access.hpp"
#include "apps/net/curl_client.hpp"
#include "apps/net/environment.hpp"
#include "apps/node/secret_file.hpp"
#include "transport/host_port.hpp"

namespace reprise {
namespace {

/// The gateway's own error, unless it was something else that answered.
Error error_in(const std::string& body, long status) {
  try {
    const JsonDocument document(body);
    const Json error = document.root().at("error");
    const auto code = error.find("code");
    return {Remedy::fix_request, std::string(error.at("message").as_string()),
            code ? std::string(code->as_string()) : ""};
  } catch (const Error&) {
    return Error::invalid(
        fmt::format("the answer is HTTP {}, and not from a gateway of Reprise's; check --url", status));
  }
}

bool is_on_loopback(const std::string& url) {
  const auto parsed = ParsedUrl::parse(url);
  return parsed && is_loopback(parsed->host);
}

/// Whether `url` is on loopback, and no other user listens on its port.
bool is_own_loopback(const std::string& url) {
  if (!is_on_loopback(url)) return false;
  const std::string port = fmt::format(":{:04X}", ParsedUrl::parse(url).value().port);
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream sockets(table);
    for (std::string line; std::getline(sockets, line);) {
      std::istringstream words(line);
      const auto columns = std::views::istream<std::string>(words) | std::ranges::to<std::vector>();
      constexpr size_t address = 1;
      constexpr size_t state = 3;
      constexpr size_t user = 7;
      const bool listens = columns.at(address).ends_with(port) && columns.at(state) == "0A";
      if (listens && columns.at(user) != std::to_string(geteuid())) return false;
    }
  }
  return true;
}

}  // namespace

JsonDocument ask_gateway(std::string url, const std::string& key, std::string_view route,
                         std::string_view name, const std::string& json) {
  url = without_api_suffix(url);
  const CurlRequest request{.url = fmt::format("{}{}{}", url, route, percent_encode(name)),
                            .json = json,
                            .bearer_token = key,
                            // A proxy's loopback is another machine's.
                            .uses_proxy = !is_on_loopback(url),
                            .keeps_dot_segments = true,
                            .ca_file = system_ca_file(),
                            .timeout = std::chrono::seconds(15)};
  const CurlResponse response = CurlClient().perform(request).value();
  if (response.failure)
    throw Error::unavailable(fmt::format("no gateway answers at {}: {}", url, response.failure->summary));
  if (response.status() >= 300) throw error_in(response.body, response.status()).within(url);
  return JsonDocument(response.body, url);
}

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
  if (urls.empty()) urls = {"http://" + ServeOptions().gateway.http.text()};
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
