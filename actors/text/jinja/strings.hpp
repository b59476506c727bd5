#pragma once

#include <optional>

#include "actors/text/jinja/arena.hpp"
#include "actors/text/jinja/unicode.hpp"

/// The operations of Python's `str`. Every byte of a result has the origin of the byte that it came from.
namespace reprise::jinja {

enum class Side { left, right, both };

/// The byte offset of the first or last `part`, or `npos`.
size_t find_text(Arena& arena, std::string_view text, std::string_view part, Side from = Side::left);

/// Takes off `characters`, or else white space.
Text strip(Arena& arena, Text text, Side side, std::optional<Text> characters);
/// Splits at `separator`, or else at runs of white space. A negative count sets no limit.
List split(Arena& arena, Text text, std::optional<Text> separator, int64_t max_splits, Side from);
List split_lines(Arena& arena, Text text, bool keep_ends);
List split_characters(Arena& arena, Text text);
/// A negative count sets no limit.
Text replace(Arena& arena, Text text, Text old_part, Text new_part, int64_t max);
Text escape_html(Arena& arena, Text text);

enum class Casing {
  lower,
  upper,
  capitalized,
  /// `str.title`: a word starts after any character without case.
  title_method,
  /// The `title` filter: a word starts after a space, a hyphen or an opening bracket.
  title_filter,
};

Text change_case(Arena& arena, Text text, Casing casing);

}  // namespace reprise::jinja
