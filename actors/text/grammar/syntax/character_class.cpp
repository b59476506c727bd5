#include "actors/text/grammar/syntax/character_class.hpp"

#include "actors/text/grammar/characters/unicode_sets.hpp"

namespace reprise::grammar {
namespace {

/// What it costs to add the other case to a class, which may have every letter.
constexpr size_t case_folding_steps = 256;

CharacterSet take_property(Scanner& scanner) {
  const Scanner at_name = scanner;
  const bool has_braces = scanner.take("{");
  const std::optional<CharacterSet> set =
      general_category(has_braces ? scanner.take_name("") : scanner.take_bytes(1));
  if (!set || (has_braces && !scanner.take("}")))
    throw at_name.error("a Unicode property other than a general category is not supported");
  return *set;
}

/// They mean what they do in ECMAScript.
CharacterSet take_named_class(Scanner& scanner) {
  using Ranges = std::vector<CharacterSet::Range>;
  const std::string_view letter = scanner.take_bytes(1);
  if (letter == "d" || letter == "D") return CharacterSet::between('0', '9');
  if (letter == "w" || letter == "W")
    return CharacterSet(Ranges{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
  if (letter == "p" || letter == "P") return take_property(scanner);
  return CharacterSet::of(U"\t\n\v\f\r \u00A0\u1680\u2028\u2029\u202F\u205F\u3000\uFEFF") |
         CharacterSet::between(0x2000, 0x200A);
}

CharacterSet::Range take_range(Scanner& scanner, TextBudget& budget) {
  const Scanner at_range = scanner;
  const char32_t first = scanner.take_escapable_character();
  Scanner ahead = scanner;
  if (!ahead.take("-") || ahead.next_is("]") || take_class_escape(ahead, budget)) return {first, first};
  scanner.take("-");
  const char32_t last = scanner.take_escapable_character();
  if (last < first) throw at_range.error("the range is out of order");
  return {first, last};
}

bool starts_posix_class(Scanner scanner) {
  return scanner.take("[:") && !scanner.take_name("^").empty() && scanner.take(":]");
}

}  // namespace

std::optional<CharacterSet> take_class_escape(Scanner& scanner, TextBudget& budget) {
  Scanner ahead = scanner;
  if (!ahead.take("\\") || !ahead.next_is_in("dwspDWSP")) return std::nullopt;
  scanner = ahead;
  const bool is_opposite = scanner.next_is_in("DWSP");
  const CharacterSet set = take_named_class(scanner);
  budget.spend(set.ranges().size());
  return is_opposite ? ~set : set;
}

CharacterSet take_class(Scanner& scanner, ClassSyntax syntax, TextBudget& budget) {
  const bool is_negated = scanner.take("^");
  std::vector<CharacterSet::Range> ranges;
  if (!syntax.may_be_empty && scanner.next_is("]")) ranges.push_back(take_range(scanner, budget));
  while (!scanner.take("]")) {
    if (scanner.at_end()) throw scanner.error("expected ']'");
    if (starts_posix_class(scanner)) throw scanner.error("a POSIX class is not supported");
    if (const std::optional<CharacterSet> named = take_class_escape(scanner, budget)) {
      ranges.insert(ranges.end(), named->ranges().begin(), named->ranges().end());
    } else {
      ranges.push_back(take_range(scanner, budget));
    }
  }
  CharacterSet set(std::move(ranges));
  if (syntax.ignores_case) {
    budget.spend(case_folding_steps);
    set = in_either_case(set);
  }
  return is_negated ? ~set : set;
}

}  // namespace reprise::grammar
