#include "actors/text/jinja/strings.hpp"

#include <cstring>

namespace reprise::jinja {

namespace {

constexpr size_t not_found = std::string_view::npos;

Character character_at(Side side, const Text& text) {
  return side == Side::left ? first_character(text.bytes()) : last_character(text.bytes());
}

/// Removes `size` bytes from one side of `text`, and returns them.
Text take(Text& text, Side side, size_t size) {
  const Text whole = text;
  const size_t rest = whole.size() - size;
  text = side == Side::left ? whole.substr(size) : whole.substr(0, rest);
  return side == Side::left ? whole.substr(0, size) : whole.substr(rest);
}

Text take_while(Arena& arena, Text& text, Side side, const auto& matches) {
  Text rest = text;
  while (!rest.empty() && matches(character_at(side, rest).code))
    take(rest, side, character_at(side, rest).size);
  const size_t size = text.size() - rest.size();
  arena.spend_on_bytes(size * 4);
  return take(text, side, size);
}

List split_words(Arena& arena, Text text, int64_t max_splits, Side from) {
  List words;
  for (take_while(arena, text, from, is_space); !text.empty(); take_while(arena, text, from, is_space)) {
    const bool is_last = std::ssize(words.items) == max_splits;
    arena.append(words, is_last
                            ? take(text, from, text.size())
                            : take_while(arena, text, from, [](char32_t code) { return !is_space(code); }));
  }
  return words;
}

List split_at(Arena& arena, Text text, const Text& separator, int64_t max_splits, Side from) {
  if (separator.empty()) throw Error::invalid("cannot split at an empty separator");
  List parts;
  while (std::ssize(parts.items) != max_splits) {
    const size_t offset = find_text(arena, text.bytes(), separator.bytes(), from);
    if (offset == not_found) break;
    arena.append(parts,
                 take(text, from, from == Side::left ? offset : text.size() - offset - separator.size()));
    take(text, from, separator.size());
  }
  arena.append(parts, text);
  return parts;
}

Case case_after(std::optional<char32_t> previous, Casing casing) {
  switch (casing) {
    case Casing::lower:
      return Case::lower;
    case Casing::upper:
      return Case::upper;
    case Casing::capitalized:
      return previous ? Case::lower : Case::title;
    case Casing::title_method:
      return previous && is_cased(*previous) ? Case::lower : Case::title;
    case Casing::title_filter:
      const bool starts_word =
          !previous || is_space(*previous) || std::u32string_view(U"-({[<").contains(*previous);
      return starts_word ? Case::upper : Case::lower;
  }
  std::unreachable();
}

}  // namespace

size_t find_text(Arena& arena, std::string_view text, std::string_view part, Side from) {
  if (part.size() > text.size()) return not_found;
  if (part.empty()) return from == Side::left ? 0 : text.size();
  if (from == Side::left) {
    // Unlike `string_view::find`, this takes linear time on any input.
    const auto* found = static_cast<const char*>(memmem(text.data(), text.size(), part.data(), part.size()));
    const size_t offset = found == nullptr ? not_found : static_cast<size_t>(found - text.data());
    arena.spend_on_bytes(found == nullptr ? text.size() : offset + part.size());
    return offset;
  }
  for (size_t offset = text.size() - part.size() + 1; offset-- > 0;) {
    arena.spend(text[offset] == part.front() ? 1 + part.size() / 16 : 1);
    if (text.substr(offset).starts_with(part)) return offset;
  }
  return not_found;
}

Text strip(Arena& arena, Text text, Side side, std::optional<Text> characters) {
  const auto is_unwanted = [&](char32_t code) {
    return characters ? find_text(arena, characters->bytes(), to_utf8(code)) != not_found : is_space(code);
  };
  if (side != Side::right) take_while(arena, text, Side::left, is_unwanted);
  if (side != Side::left) take_while(arena, text, Side::right, is_unwanted);
  return text;
}

List split(Arena& arena, Text text, std::optional<Text> separator, int64_t max_splits, Side from) {
  const List parts = separator ? split_at(arena, text, *separator, max_splits, from)
                               : split_words(arena, text, max_splits, from);
  if (from == Side::right && parts.storage != nullptr) std::ranges::reverse(*parts.storage);
  return parts;
}

List split_lines(Arena& arena, Text text, bool keep_ends) {
  List lines;
  while (!text.empty()) {
    const Text whole = text;
    const Text line = take_while(arena, text, Side::left, [](char32_t code) { return !is_line_break(code); });
    if (!text.empty())
      take(text, Side::left, text.bytes().starts_with("\r\n") ? 2 : first_character(text.bytes()).size);
    arena.append(lines, keep_ends ? whole.substr(0, whole.size() - text.size()) : line);
  }
  return lines;
}

List split_characters(Arena& arena, Text text) {
  List characters;
  while (!text.empty()) arena.append(characters, take(text, Side::left, first_character(text.bytes()).size));
  return characters;
}

Text replace(Arena& arena, Text text, Text old_part, Text new_part, int64_t max) {
  TextBuilder result(arena);
  for (int64_t done = 0; done != max; ++done) {
    size_t offset = find_text(arena, text.bytes(), old_part.bytes());
    // The empty string is found once before each character, and once at the end.
    if (old_part.empty() && done > 0) offset = text.empty() ? not_found : first_character(text.bytes()).size;
    if (offset == not_found && done == 0) return text;
    if (offset == not_found) break;
    result.append(text.substr(0, offset));
    result.append(new_part);
    text = text.substr(offset + old_part.size());
  }
  result.append(text);
  return result.finish();
}

Text escape_html(Arena& arena, Text text) {
  if (text.is_markup()) return text;
  constexpr std::string_view special = "&<>'\"";
  constexpr std::array entities{"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  TextBuilder result(arena);
  text.for_each_run([&](std::string_view bytes, TextOrigin origin) {
    for (const char& byte : bytes) {
      const size_t index = special.find(byte);
      result.append(index == not_found ? std::string_view(&byte, 1) : entities.at(index), origin);
    }
  });
  return result.finish().as_markup();
}

Text change_case(Arena& arena, Text text, Casing casing) {
  TextBuilder result(arena);
  std::optional<char32_t> previous;
  for (size_t offset = 0; offset < text.size();) {
    const auto [code, size] = first_character(text.bytes().substr(offset));
    result.append(in_case(text.bytes(), offset, case_after(previous, casing)),
                  text.substr(offset, size).origin());
    previous = code;
    offset += size;
  }
  return result.finish();
}

}  // namespace reprise::jinja
