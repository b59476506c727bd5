#include "actors/text/grammar/pattern.hpp"

#include <fmt/format.h>

#include "actors/text/grammar/syntax/emitter.hpp"
#include "actors/text/grammar/syntax/regex_parser.hpp"

namespace reprise::grammar {
namespace {

CharacterGraph texts_with_match(std::string_view pattern, const GraphLimits& bounds) {
  Expressions expressions(bounds.budget);
  const ExpressionId any = expressions.repeat(expressions.character(CharacterSet::all()), {});
  const ExpressionId match = parse_regex(pattern, RegexUse::schema_pattern, expressions);
  return graph_of(expressions, expressions.sequence({any, match, any}), bounds);
}

/// RFC 3339.
constexpr std::string_view date_pattern =
    R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))"
    R"(|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29))";
constexpr std::string_view time_pattern =
    R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";

std::string duration_pattern() {
  return fmt::format(R"(P(\d+(D|M(\d+D)?|Y(\d+M(\d+D)?)?)({0})?|{0}|\d+W))",
                     R"(T\d+(S|M(\d+S)?|H(\d+M(\d+S)?)?))");
}

/// RFC 1123 allows labels of 63 characters, and 253 in all. To count both would take thousands of nodes, so a
/// name with more labels has shorter ones.
std::string hostname_pattern() {
  const auto label = [](int longest) {
    return fmt::format(R"([A-Za-z\d]([A-Za-z\d-]{{0,{}}}[A-Za-z\d])?)", longest - 2);
  };
  return fmt::format(R"({0}((\.{0}){{0,2}}|(\.{1}){{3,7}}))", label(63), label(26));
}

/// RFC 5321's mailbox, without quoted strings and address literals.
std::string email_pattern() {
  return fmt::format(R"({0}(\.{0})*@{1}(\.{1})+)", R"([\w!#$%&'*+/=?^`{|}~-]+)",
                     R"([A-Za-z\d]+(-+[A-Za-z\d]+)*)");
}

/// This and the following are RFC 3986's.
std::string ipv4_pattern() {
  return fmt::format(R"({0}(\.{0}){{3}})", R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))");
}

std::string ipv6_pattern() {
  constexpr std::string_view group = R"([\dA-Fa-f]{1,4})";
  const auto gap_after = [&](int most) { return fmt::format("({0}(:{0}){{0,{1}}})?::", group, most - 1); };
  std::string first_96_bits = fmt::format("({0}:){{6}}|::({0}:){{5}}", group);
  for (int before = 1; before <= 5; ++before)
    first_96_bits += fmt::format("|{}({}:){{{}}}", gap_after(before), group, 5 - before);
  return fmt::format("(({1})({0}:{0}|{2})|{3}{0}|{4})", group, first_96_bits, ipv4_pattern(), gap_after(6),
                     gap_after(7));
}

std::string uri_pattern(bool may_be_relative) {
  const auto character_or = [](std::string_view others) {
    return fmt::format(R"(([\w.~!$&'()*+,;={}-]|%[\dA-Fa-f]{{2}}))", others);
  };
  const std::string authority =
      fmt::format(R"(//({}*@)?(\[{}\]|{}*)(:\d*)?)", character_or(":"), ipv6_pattern(), character_or(""));
  const std::string segments = fmt::format("(/{}*)?", character_or(":@/"));
  const std::string rootless = fmt::format("({}+{})?", character_or(":@"), segments);
  const std::string query_and_fragment = fmt::format(R"((\?{0}*)?(#{0}*)?)", character_or(":@/?"));
  constexpr std::string_view scheme = R"([A-Za-z][A-Za-z\d+.-]*:)";
  if (!may_be_relative)
    return fmt::format("{}({}{}|/?{}){}", scheme, authority, segments, rootless, query_and_fragment);
  // Without a scheme, the first segment has no colon.
  return fmt::format("(({0})?{1}{2}|({0}/?|/){3}|({4}+{2})?){5}", scheme, authority, segments, rootless,
                     character_or("@"), query_and_fragment);
}

}  // namespace

std::optional<NodeId> string_matching(std::string_view pattern, CountRange length, StringRules& strings) {
  if (pattern.size() > limits::pattern_bytes) return std::nullopt;
  return strings.string_if_room(pattern, length, std::bind_front(texts_with_match, pattern));
}

std::string_view pattern_of_format(std::string_view format) {
  const auto whole = [](std::string_view pattern) { return fmt::format("^{}$", pattern); };
  static const std::map<std::string_view, std::string> patterns{
      {"date", whole(date_pattern)},
      {"date-time", whole(fmt::format("{}T{}", date_pattern, time_pattern))},
      {"duration", whole(duration_pattern())},
      {"email", whole(email_pattern())},
      {"hostname", whole(hostname_pattern())},
      {"ipv4", whole(ipv4_pattern())},
      {"ipv6", whole(ipv6_pattern())},
      {"time", whole(time_pattern)},
      {"uri", whole(uri_pattern(false))},
      {"uri-reference", whole(uri_pattern(true))},
      {"uuid", whole("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")}};
  const auto known = patterns.find(format);
  return known == patterns.end() ? std::string_view() : known->second;
}

}  // namespace reprise::grammar
