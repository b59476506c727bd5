#pragma once

#include <optional>

#include "actors/text/jinja/arena.hpp"

/// Values as text, byte for byte as Python writes them.
namespace reprise::jinja {

/// Python's `str`.
Text to_text(Arena& arena, const Value& value);
/// Python's `repr`.
Text to_repr(Arena& arena, const Value& value);

/// The options of Python's `json.dumps`.
struct JsonStyle {
  bool ascii_only = false;
  bool sort_keys = false;
  /// If set, each item is on its own line.
  std::optional<Text> indent;
  Text after_item{", "};
  Text after_key{": "};
};

Text to_json(Arena& arena, const Value& value, const JsonStyle& style = {});

}  // namespace reprise::jinja
