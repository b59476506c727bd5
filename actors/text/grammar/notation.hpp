#pragma once

#include <string_view>

#include "actors/text/grammar/string_rules.hpp"

namespace reprise::grammar {

/// The white space between the tokens of a value.
enum class Spacing : uint8_t {
  none,
  /// One space after each comma and colon, as a chat template's `tojson` has it.
  template_style,
  /// Nothing, a space, or a line break and an indent, wherever a printer might put them.
  free,
};

/// How JSON values are written: as JSON by default, or in a model's own syntax for a call's arguments.
struct Notation {
  /// A string with no opening quote looks like any other value, so every value ends with the closing quote,
  /// and only a schema tells their types.
  bool is_untyped() const { return strings.open.empty(); }
  /// The notation of the values inside an object or an array.
  const Notation& inside() const { return inner != nullptr ? *inner : *this; }

  Spacing spacing = Spacing::template_style;
  Quoting strings = json_quoting;
  Quoting keys = json_quoting;
  std::string_view object_open = "{";
  std::string_view colon = ":";
  std::string_view after_member;
  std::string_view comma = ",";
  std::string_view object_close = "}";
  /// `True`, `False` and `None` are values too, as a template prints them.
  bool has_python_literals = false;
  /// The template lists keys in alphabetical order.
  bool sorts_keys = false;
  const Notation* inner = nullptr;
};

inline constexpr Notation template_json;
inline constexpr Notation free_json{.spacing = Spacing::free};

}  // namespace reprise::grammar
