#include "actors/text/grammar/pattern.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <ranges>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::grammar {
namespace {

/// A character, or a group, with its repetitions.
struct Term {
  std::optional<CharacterSet> set;
  /// A character beyond ASCII.
  std::string_view literal;
  std::vector<std::vector<Term>> branches;
  uint32_t min = 1;
  std::optional<uint32_t> max = 1;
};

/// `ranges` has the first and the last character of each.
CharacterSet characters_in(std::string_view ranges) {
  CharacterSet set;
  for (; !ranges.empty(); ranges.remove_prefix(2)) {
    for (int byte = static_cast<uint8_t>(ranges[0]); byte <= ranges[1]; ++byte) set.bits.set(byte);
  }
  return set;
}

CharacterSet only(char character) {
  return characters_in(std::string(2, character));
}

/// Parses a regular expression and emits its grammar nodes.
class PatternCompiler {
 public:
  PatternCompiler(std::string_view pattern, GrammarBuilder& builder, StringRules& strings)
      : rest_(pattern), builder_(builder), strings_(strings) {}

  NodeId compile() {
    const NodeId start = builder_.node();
    do {
      const bool starts_string = take("^");
      const std::vector<Term> terms = parse_sequence(0);
      const NodeId match = emit(terms, take("$") ? builder_.text("\"", end) : strings_.rest());
      builder_.add_jump(start, starts_string ? match : emit(anything(), match));
    } while (take("|"));
    if (!rest_.empty()) throw unsupported();
    return builder_.text("\"", start);
  }

 private:
  static Term anything() {
    return {.set = CharacterSet{~CharacterSet{}.bits}, .min = 0, .max = std::nullopt};
  }

  Error unsupported() const {
    return Error::invalid(rest_.empty() ? "it ends too soon" : "it is not supported at " + in_quotes(rest_));
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  bool next_is_in(std::string_view characters) const {
    return !rest_.empty() && characters.contains(rest_[0]);
  }

  std::vector<Term> parse_sequence(size_t depth) {
    std::vector<Term> terms;
    while (!rest_.empty() && !next_is_in("|)$")) {
      terms.push_back(parse_atom(depth));
      parse_repetitions(terms.back());
    }
    return terms;
  }

  Term parse_atom(size_t depth) {
    if (next_is_in("^*+?{")) throw unsupported();
    if (take("[")) return {.set = parse_class()};
    if (take(".")) return {.set = CharacterSet{~characters_in("\n\n\r\r").bits}};
    if (take("(")) return parse_group(depth + 1);
    if (const auto set = take_shorthand()) return {.set = set};
    if (const int length = std::countl_one(static_cast<uint8_t>(rest_[0])); length > 1) {
      const std::string_view literal = rest_.substr(0, length);
      take(literal);
      return {.literal = literal};
    }
    return {.set = only(parse_character())};
  }

  Term parse_group(size_t depth) {
    if (depth > limits::pattern_depth)
      throw Error::invalid(fmt::format("its groups are over {} deep", limits::pattern_depth));
    if (!take("?:") && next_is_in("?")) throw unsupported();
    Term group;
    do {
      group.branches.push_back(parse_sequence(depth));
    } while (take("|"));
    if (!take(")")) throw unsupported();
    return group;
  }

  CharacterSet parse_class() {
    const bool is_negated = take("^");
    bool has_shorthand = false;
    CharacterSet set;
    while (!take("]")) {
      if (const auto shorthand = take_shorthand()) {
        set.bits |= shorthand->bits;
        has_shorthand = true;
        continue;
      }
      const char first = parse_character();
      const char last = !rest_.starts_with("-]") && take("-") ? parse_character() : first;
      set.bits |= characters_in(std::string{first, last}).bits;
    }
    if (is_negated) set.bits.flip().set(CharacterSet::beyond_ascii, !has_shorthand);
    return set;
  }

  std::optional<CharacterSet> take_shorthand() {
    constexpr std::array<std::array<std::string_view, 3>, 3> shorthands{
        {{"\\d", "\\D", "09"}, {"\\w", "\\W", "09AZ__az"}, {"\\s", "\\S", "\t\r  "}}};
    for (const auto& [name, opposite, ranges] : shorthands) {
      if (take(name)) return characters_in(ranges);
      if (take(opposite))
        return CharacterSet{characters_in(ranges).bits.flip().reset(CharacterSet::beyond_ascii)};
    }
    return std::nullopt;
  }

  char parse_character() {
    if (take("\\n")) return '\n';
    if (take("\\r")) return '\r';
    if (take("\\t")) return '\t';
    const size_t length = rest_.starts_with('\\') ? 2 : 1;
    if (rest_.size() < length) throw unsupported();
    const auto character = static_cast<uint8_t>(rest_[length - 1]);
    if (character >= CharacterSet::ascii || (length == 2 && std::isalnum(character) != 0))
      throw unsupported();
    rest_.remove_prefix(length);
    return static_cast<char>(character);
  }

  void parse_repetitions(Term& term) {
    if (take("{")) {
      term.max = term.min = parse_count();
      if (take(",")) term.max = next_is_in("}") ? std::nullopt : std::optional(parse_count());
      if (term.max.value_or(term.min) < term.min || !take("}")) throw unsupported();
    } else if (next_is_in("*+?")) {
      term.min = next_is_in("+") ? 1 : 0;
      if (!next_is_in("?")) term.max.reset();
      rest_.remove_prefix(1);
    } else {
      return;
    }
    take("?");  // Laziness changes which match is found, not whether one is.
  }

  uint32_t parse_count() {
    uint32_t count = 0;
    const auto [stop, failure] = std::from_chars(rest_.begin(), rest_.end(), count);
    if (failure != std::errc()) throw unsupported();
    rest_ = {stop, rest_.end()};
    return count;
  }

  NodeId emit(const std::vector<Term>& terms, NodeId next) {
    for (const Term& term : terms | std::views::reverse) next = emit(term, next);
    return next;
  }

  NodeId emit(const Term& term, NodeId next) {
    NodeId start = next;
    if (term.max) {
      for (uint32_t count = *term.max; count > term.min; --count)
        start = builder_.either({next, emit_once(term, start)});
    } else {
      start = builder_.either({next});
      builder_.add_jump(start, emit_once(term, start));
    }
    for (uint32_t count = 0; count < term.min; ++count) start = emit_once(term, start);
    return start;
  }

  NodeId emit_once(const Term& term, NodeId next) {
    if (term.set) return builder_.call(strings_.character(*term.set), next);
    if (!term.literal.empty()) return builder_.text(term.literal, next);
    const NodeId start = builder_.node();
    for (const std::vector<Term>& branch : term.branches) builder_.add_jump(start, emit(branch, next));
    return start;
  }

  std::string_view rest_;
  GrammarBuilder& builder_;
  StringRules& strings_;
};

}  // namespace

NodeId string_matching(std::string_view pattern, GrammarBuilder& builder, StringRules& strings) {
  if (pattern.size() > limits::pattern_bytes)
    throw Error::invalid(fmt::format("it has more than {} bytes", limits::pattern_bytes));
  return PatternCompiler(pattern, builder, strings).compile();
}

std::string_view pattern_of_format(std::string_view format) {
  constexpr std::string_view date =
      R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))"
      R"(|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29))";
  constexpr std::string_view time =
      R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
  static const std::array<std::pair<std::string_view, std::string>, 4> patterns{
      {{"date", fmt::format("^{}$", date)},
       {"time", fmt::format("^{}$", time)},
       {"date-time", fmt::format("^{}T{}$", date, time)},
       {"uuid", "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"}}};
  for (const auto& [name, pattern] : patterns) {
    if (name == format) return pattern;
  }
  return {};
}

}  // namespace reprise::grammar
