#pragma once

#include <variant>

#include "actors/cluster/config/settings.hpp"

namespace reprise {

/// Parsed TOML, in a form that does not need the parser's headers.
struct Setting::Node {
  struct List : std::vector<Setting> {};
  struct Table : std::vector<Setting> {};

  std::shared_ptr<const std::filesystem::path> file;
  uint32_t line = 0;
  /// An item of a list has the list's key.
  std::string key;
  /// Dates and times are `monostate`: no setting takes one.
  std::variant<std::monostate, bool, int64_t, double, std::string, List, Table> value;
};

}  // namespace reprise
