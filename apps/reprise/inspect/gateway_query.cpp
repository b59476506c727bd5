#include "apps/reprise/inspect/gateway_query.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <ranges>
#include <sstream>
#include <vector>

#include "apps/net/ca_file.hpp"
#include "apps/net/curl_client.hpp"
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

}  // namespace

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

}  // namespace reprise
