#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>

#include "apps/hub/hub.hpp"
#include "apps/net/environment.hpp"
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
    if (std::string value = environment_variable(name); !value.empty()) return value;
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

std::optional<std::filesystem::path> find_hub_home() {
  if (auto home = path_variable({"HF_HOME"})) return home;
  if (const auto caches = path_variable({"XDG_CACHE_HOME"})) return *caches / "huggingface";
  if (const auto home = path_variable({"HOME"})) return *home / ".cache/huggingface";
  return std::nullopt;
}

/// Drops what an editor or a shell adds: a byte-order mark and the surrounding white space.
std::string trimmed_token(std::string_view text) {
  constexpr std::string_view white_space = " \t\r\n\v\f";
  std::string token(without_byte_order_mark(text));
  return token.erase(token.find_last_not_of(white_space) + 1).erase(0, token.find_first_not_of(white_space));
}

HubToken find_token(const std::optional<std::filesystem::path>& hub_home) {
  if (flag_variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (const auto token = variable({name})) return {trimmed_token(*token), name};
  }
  const auto file = path_variable({"HF_TOKEN_PATH"}).value_or(hub_home ? *hub_home / "token" : "");
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return {};
  return {trimmed_token(read_file(file)), file};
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
