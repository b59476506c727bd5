#pragma once

#include "apps/reprise/commands.hpp"
#include "apps/reprise/inspect/gateway_query.hpp"

namespace reprise {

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
