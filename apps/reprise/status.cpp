#include <curl/curl.h>
#include <fmt/format.h>

#include <memory>

#include "apps/gateway/admin.hpp"
#include "apps/reprise/commands.hpp"
#include "schema/byte_size.hpp"
#include "schema/json.hpp"

namespace reprise {
namespace {

size_t append_to_string(char* bytes, size_t /*one*/, size_t count, void* text) {
  static_cast<std::string*>(text)->append(bytes, count);
  return count;
}

JsonDocument fetch_status(std::string url, const std::string& key) {
  constexpr long patience_s = 15;
  while (url.ends_with('/')) url.pop_back();
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  std::string body;
  curl_easy_setopt(curl.get(), CURLOPT_URL, (url + "/admin/status").c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, patience_s);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append_to_string);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  if (!key.empty()) {
    curl_easy_setopt(curl.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl.get(), CURLOPT_XOAUTH2_BEARER, key.c_str());
  }
  if (const CURLcode failure = curl_easy_perform(curl.get()); failure != CURLE_OK) {
    throw Error::unavailable(fmt::format("no gateway answers at {}: {}", url, curl_easy_strerror(failure)));
  }
  JsonDocument document(body, url);
  if (const auto error = document.root().find("error")) {
    throw Error::invalid(std::string(error->at("message").as_string())).within(url);
  }
  return document;
}

/// The first answer from any of `urls`.
JsonDocument fetch_any_status(const std::vector<std::string>& urls, const std::string& key) {
  for (size_t index = 0;; ++index) {
    try {
      return fetch_status(urls[index], key);
    } catch (const Error& error) {
      if (error.remedy() != Remedy::retry_elsewhere || index + 1 == urls.size()) throw;
    }
  }
}

/// Names come from other nodes, and must not reach the terminal as control codes.
std::string shown(const Json& object, std::string_view key) {
  const auto text = object.find(key);
  const std::string quoted = fmt::format("{:?}", text ? text->as_string() : "");
  return quoted.substr(1, quoted.size() - 2);
}

void print_node(const Json& node) {
  fmt::println("{}  {}  {}", shown(node, "name"), shown(node, "state"), shown(node, "address"));
  for (const Json& actor : node.at("actors").items()) {
    std::string line = fmt::format("  {:<24}", shown(actor, "name"));
    if (const auto load = actor.find("load")) {
      line += fmt::format(" {}, {} sequences, {} of {} pages claimed", shown(actor, "model"),
                          load->at("sequences").as_int(), load->at("claimed_pages").as_int(),
                          load->at("pages").as_int());
    }
    if (const auto store = actor.find("store")) {
      const auto size = [&](const char* key) { return format_byte_size(store->at(key).as_int()); };
      line += fmt::format(" {} of {} in RAM, {} of {} on disk", size("ram_bytes"), size("ram_capacity_bytes"),
                          size("disk_bytes"), size("disk_capacity_bytes"));
    }
    fmt::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
  for (const Json& link : node.at("links").items())
    fmt::println("  link to {:<16} {}", shown(link, "peer"), shown(link, "medium"));
}

}  // namespace

void status(const StatusOptions& options) {
  std::vector<std::string> urls;
  std::string secret;
  if (!options.file.empty()) {
    const ClusterSpec cluster = ClusterSpec::load(options.file);
    secret = cluster.read_secret();
    for (const NodeSpec& node : cluster.nodes)
      std::ranges::copy(gateway_urls(node), std::back_inserter(urls));
    if (urls.empty() && options.url.empty())
      throw Error::invalid(options.file + " has no gateway that can be asked from here; give --url");
  }
  if (!options.url.empty()) urls = {options.url};
  if (urls.empty()) urls = {"http://" + ServeOptions().http.text()};
  if (!options.secret_file.empty()) secret = read_secret_file(options.secret_file);

  const JsonDocument document = fetch_any_status(urls, admin_key_for(secret));
  if (options.json) return fmt::println("{}", document.root().dump());
  for (const Json& node : document.root().at("nodes").items()) print_node(node);
}

}  // namespace reprise
