#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/error.hpp"

namespace reprise {

class Settings;

/// A value in a cluster file. Reading it as the wrong type throws an `Error` with the file, the line and the
/// fix.
class Setting {
 public:
  struct Node;

  explicit Setting(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  const std::string& key() const;
  uint32_t line() const;

  bool is_string() const;
  bool as_bool() const;
  int64_t as_int(int64_t min = std::numeric_limits<int64_t>::min(),
                 int64_t max = std::numeric_limits<int64_t>::max()) const;
  double as_number() const;
  const std::string& as_string() const;
  /// From a string such as "2GiB" or "500 MB".
  uint64_t as_bytes() const;
  /// A relative path starts at the cluster file's folder.
  std::filesystem::path as_path() const;
  std::vector<Setting> as_list() const;
  Settings as_table() const;

  /// An error that reads `<file>:<line>: <key> <problem>`.
  Error invalid(std::string_view problem) const;

 private:
  friend class Settings;

  template <class Value>
  const Value& get(std::string_view wanted) const;

  std::shared_ptr<const Node> node_;
};

/// A table in a cluster file, such as the one that names an actor. It notes which keys are asked for, so that
/// any other can be reported as misspelt.
class Settings {
 public:
  /// Parses TOML. `file` is for messages and relative paths, and is not read.
  static Settings parse(std::string_view text, const std::filesystem::path& file);

  std::optional<Setting> find(std::string_view key) const;
  /// A key that must be there. `example` shows a value for it in the error.
  Setting at(std::string_view key, std::string_view example = "...") const;
  /// All of them, in the file's order.
  std::vector<Setting> entries() const;

  /// Throws an `Error` for the first key that nobody has asked for.
  void refuse_unknown_keys() const;
  Error invalid(std::string_view problem) const { return table_.invalid(problem); }

 private:
  friend class Setting;

  explicit Settings(Setting table) : table_(std::move(table)) {}

  Setting table_;
  mutable std::vector<std::string> asked_;
};

/// A hint for an error about `word`: the nearest of `known`, or else all of them.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

}  // namespace reprise
