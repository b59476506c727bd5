#include "apps/reprise/gateway_query.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <memory>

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

}  // namespace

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
  if (!json.empty()) curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, json.c_str());
  if (!key.empty()) {
    curl_easy_setopt(curl.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl.get(), CURLOPT_XOAUTH2_BEARER, key.c_str());
  }
  if (const CURLcode failure = curl_easy_perform(curl.get()); failure != CURLE_OK) {
    throw Error::unavailable(fmt::format("no gateway answers at {}: {}", url, curl_easy_strerror(failure)));
  }
  JsonDocument document(body, url);
  if (const auto error = document.root().find("error")) {
    const auto code = error->find("code");
    throw Error(Remedy::fix_request, std::string(error->at("message").as_string()),
                code ? std::string(code->as_string()) : "")
        .within(url);
  }
  return document;
}

std::string escaped(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string shown(const Json& object, std::string_view key) {
  const auto text = object.find(key);
  return text ? escaped(text->as_string()) : "";
}

}  // namespace reprise
