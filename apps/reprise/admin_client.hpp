#pragma once

#include "apps/reprise/commands.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// GETs `route`, followed by `name`, which may be any text; or POSTs `json` there, if there is any. `key` is
/// the bearer token, or empty. Throws an `Error` if nothing answers, or with the gateway's own message.
JsonDocument ask_gateway(std::string url, const std::string& key, std::string_view route,
                         std::string_view name = {}, const std::string& json = {});

/// A client for a cluster's admin routes.
struct AdminClient {
  explicit AdminClient(const AdminOptions& options);

  /// The answer of the first gateway that gives one. See `ask_gateway`.
  JsonDocument ask(std::string_view route, const std::string& json = {}) const;

  /// At least one.
  std::vector<std::string> urls;
  std::string key;
};

}  // namespace reprise
