#include "actors/text/grammar/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "actors/text/tokenizer/utf8.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise::grammar {
namespace {

struct Literal {
  std::string_view json;
  std::string_view python;
};

constexpr auto literals = std::to_array<Literal>({{"true", "True"}, {"false", "False"}, {"null", "None"}});

/// JSON with its non-ASCII characters escaped, as Python writes it.
std::string in_ascii(std::string_view json) {
  std::string ascii;
  while (!json.empty()) {
    const std::string_view character = tokenizing::first_character(json);
    const uint32_t point = tokenizing::first_code_point(character);
    if (character.size() == 1) {
      ascii += character;
    } else if (character.size() < 4) {
      ascii += fmt::format("\\u{:04x}", point);
    } else {
      ascii += fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (point >> 10U), 0xDC00 + (point & 0x3FFU));
    }
    json.remove_prefix(character.size());
  }
  return ascii;
}

std::string unquoted_spelling_of(const Json& value, const Notation& notation) {
  const std::string_view space = notation.spacing == Spacing::none ? "" : " ";
  const std::string comma = fmt::format("{}{}", notation.comma, space);
  std::vector<std::string> inside;
  if (value.is(Json::Type::array)) {
    for (const Json& item : value.items()) inside.push_back(spelling_of(item, notation.inside()));
    return fmt::format("[{}]", fmt::join(inside, comma));
  }
  if (!value.is(Json::Type::object)) return value.dump();
  for (const auto& [key, member] : value.members()) {
    inside.push_back(fmt::format("{}{}{}{}{}", quoted(key, notation.keys), notation.colon, space,
                                 spelling_of(member, notation.inside()), notation.after_member));
  }
  return fmt::format("{}{}{}", notation.object_open, fmt::join(inside, comma), notation.object_close);
}

}  // namespace

std::string quoted(std::string_view text, const Quoting& quoting) {
  return quoting.is_escaped ? json_string(text) : fmt::format("{}{}{}", quoting.open, text, quoting.close);
}

std::string spelling_of(const Json& value, const Notation& notation) {
  if (value.is(Json::Type::string)) return quoted(value.as_string(), notation.strings);
  const std::string text = unquoted_spelling_of(value, notation);
  return notation.is_untyped() ? quoted(text, notation.strings) : text;
}

std::set<std::string> all_spellings_of(const Json& value, const Notation& notation) {
  const std::string text = spelling_of(value, notation);
  std::set spellings{text};
  if (notation.strings.is_escaped && notation.keys.is_escaped) {
    for (const std::string& slashed : {text, tokenizing::replace_all(text, "/", "\\/")})
      spellings.insert({slashed, in_ascii(slashed)});
  }
  if (notation.has_python_literals && (value.is(Json::Type::boolean) || value.is(Json::Type::null))) {
    const std::string word = value.dump();
    spellings.insert(std::string(python_literal(word)) + text.substr(word.size()));
  }
  return spellings;
}

std::string_view json_literal(std::string_view word) {
  const auto* found = std::ranges::find(literals, word, &Literal::python);
  return found == literals.end() ? word : found->json;
}

std::string_view python_literal(std::string_view word) {
  const auto* found = std::ranges::find(literals, word, &Literal::json);
  return found == literals.end() ? word : found->python;
}

}  // namespace reprise::grammar
