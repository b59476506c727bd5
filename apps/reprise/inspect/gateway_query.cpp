#include "apps/reprise/inspect/gateway_query.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <memory>
#include <ranges>
#include <sstream>
#include <vector>

#include "apps/net/authorities.hpp"
#include "transport/host_port.hpp"

namespace reprise {
namespace {

size_t append_to_string(char* bytes, size_t /*one*/, size_t count, void* text) {
  static_cast<std::string*>(text)->append(bytes, count);
  return count;
}

std::string percent_encoded(CURL* curl, std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, void (*)(void*)> encoded(
      curl_easy_escape(curl, text.data(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

/// The gateway's own error, unless it was something else that answered.
Error refusal_in(const std::string& body, long status) {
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

/// Empty if it is no URL.
std::string part_of(const std::string& url, CURLUPart part) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK ||
      curl_url_get(parts.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK)
    return {};
  return std::unique_ptr<char, void (*)(void*)>(text, curl_free).get();
}

bool is_on_loopback(const std::string& url) {
  std::string host = part_of(url, CURLUPART_HOST);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  return !host.empty() && is_loopback(host);
}

}  // namespace

bool is_users_own(const std::string& url) {
  if (!is_on_loopback(url)) return false;
  const std::string port = fmt::format(":{:04X}", std::stoi(part_of(url, CURLUPART_PORT)));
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

std::string root_of(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  if (url.ends_with("/v1")) url.erase(url.rfind('/'));
  return url;
}

JsonDocument ask_gateway(std::string url, const std::string& key, std::string_view route,
                         std::string_view name, const std::string& json) {
  constexpr long patience_s = 15;
  url = root_of(std::move(url));
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const std::string target = fmt::format("{}{}{}", url, route, percent_encoded(curl.get(), name));
  std::string body;
  curl_easy_setopt(curl.get(), CURLOPT_URL, target.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, patience_s);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append_to_string);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  // libcurl would send even this to the environment's proxy, whose loopback is another machine's.
  if (is_on_loopback(url)) curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  if (const std::filesystem::path authorities = system_authorities(); !authorities.empty())
    curl_easy_setopt(curl.get(), CURLOPT_CAINFO, authorities.c_str());
  if (!json.empty()) curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, json.c_str());
  if (!key.empty()) {
    curl_easy_setopt(curl.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl.get(), CURLOPT_XOAUTH2_BEARER, key.c_str());
  }
  if (const CURLcode failure = curl_easy_perform(curl.get()); failure != CURLE_OK) {
    throw Error::unavailable(fmt::format("no gateway answers at {}: {}", url, curl_easy_strerror(failure)));
  }
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status >= 300) throw refusal_in(body, status).within(url);
  return JsonDocument(body, url);
}

}  // namespace reprise
