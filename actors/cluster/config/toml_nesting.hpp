#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace reprise {

struct Bracket {
  char symbol = 0;
  size_t line = 0;
};

/// The first thing that is wrong with how a TOML text nests, if anything is.
struct TomlNesting {
  /// Where it goes past `limits::toml_depth`. Each open bracket is a level, as is each dot of a key.
  std::optional<size_t> too_deep_line;
  std::optional<Bracket> unclosed;
};

/// Scans without recursion. It agrees with a TOML parser up to the text's first syntax error.
TomlNesting scan_nesting(std::string_view text);

}  // namespace reprise
