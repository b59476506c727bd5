#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <optional>

#include "apps/hub/hub.hpp"
#include "apps/net/ca_file.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/util/file.hpp"
#include "schema/util/strings.hpp"

namespace reprise {
namespace {

using Names = std::initializer_list<const char*>;

/// The first of these that is set and not empty.
std::optional<std::string> variable(Names names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets variables.
    if (value != nullptr && *value != '\0') return value;
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> path_variable(Names names) {
  const auto value = variable(names);
  const auto home = variable({"HOME"});
  if (value && home && (*value == "~" || value->starts_with("~/"))) return *home + value->substr(1);
  return value;
}

bool flag_variable(Names names) {
  const std::string value = lower_case(variable(names).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::chrono::seconds timeout_variable(const char* name, std::chrono::seconds if_unset) {
  const auto value = variable({name});
  if (!value) return if_unset;
  int64_t seconds = 0;
  const char* end = value->data() + value->size();
  if (std::from_chars(value->data(), end, seconds).ptr != end || seconds <= 0) {
    throw Error::invalid(std::string(name) + " must be a positive number of seconds, not " +
                         in_quotes(*value));
  }
  return std::min(std::chrono::seconds(seconds), limits::hub_longest_timeout);
}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

std::optional<std::filesystem::path> find_hub_home() {
  if (auto home = path_variable({"HF_HOME"})) return home;
  if (const auto caches = path_variable({"XDG_CACHE_HOME"})) return *caches / "huggingface";
  if (const auto home = path_variable({"HOME"})) return *home / ".cache/huggingface";
  return std::nullopt;
}

std::string find_token(const std::optional<std::filesystem::path>& hub_home) {
  if (flag_variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or("");
  const auto file = path_variable({"HF_TOKEN_PATH"}).value_or(hub_home ? *hub_home / "token" : "");
  if (token.empty() && is_file(file)) token = read_file(file);
  // A token is printable ASCII, so this drops what an editor adds, such as a byte-order mark and line ends.
  std::erase_if(token, [](unsigned char letter) { return letter <= ' ' || letter > '~'; });
  return token;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings settings;
  const auto hub_home = find_hub_home();
  settings.endpoint = variable({"HF_ENDPOINT"}).value_or(settings.endpoint);
  settings.cache =
      path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(hub_home ? *hub_home / "hub" : "");
  settings.token = find_token(hub_home);
  settings.offline = flag_variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
  settings.ca_file =
      path_variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}).value_or(system_ca_file());
  settings.ca_folder = path_variable({"SSL_CERT_DIR"}).value_or("");
  settings.metadata_timeout = timeout_variable("HF_HUB_ETAG_TIMEOUT", settings.metadata_timeout);
  settings.stall_timeout = timeout_variable("HF_HUB_DOWNLOAD_TIMEOUT", settings.stall_timeout);
  return settings;
}

}  // namespace reprise
