#include "actors/text/reply/reply_grammar.hpp"

#include <algorithm>
#include <map>

#include "actors/text/grammar/json_rules.hpp"
#include "actors/text/json_text.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

using grammar::end;
using grammar::Node;

/// Calls are spelt as the template spells them, so that a reply has the same tokens when it comes back.
class ReplyGrammar {
 public:
  ReplyGrammar(const ReplyRules& rules, const Enforcement& enforcement)
      : rules_(rules), format_(rules.format), enforcement_(enforcement), json_(builder_) {}

  Grammar build() {
    const bool forbids_text = enforcement_.requires_call || enforcement_.response;
    Node start = with_reasoning(forbids_text ? calls_or_document() : text_and_calls());
    if (rules_.strips_space) start = builder_.optional_text(" ", start);
    std::optional<Grammar> built = builder_.finish(start);
    if (!built) throw Error::invalid("no JSON value was found that satisfies the schema");
    built->markers = rules_.markers;
    return *std::move(built);
  }

 private:
  Node with_reasoning(Node answer) {
    if (rules_.reasoning == Reasoning::absent) return answer;
    const Node after = builder_.one_of({{"", answer}, {"\n", answer}, {"\n\n", answer}});
    const Node reasoning = text_until(marker::end_think, after, false);
    if (rules_.reasoning == Reasoning::open) return reasoning;
    return builder_.either({answer, builder_.text(marker::think, reasoning)});
  }

  Node calls_or_document() {
    const Node start = builder_.node();
    if (enforcement_.response)
      builder_.add_jump(start, json_.rule(enforcement_.response, grammar::Spacing::free));
    if (enforcement_.tools.empty()) return start;
    const Node after_call =
        builder_.either({format_.calls == CallFormat::listed ? builder_.text("]", end) : end});
    const Node calls = builder_.call(call_rule(), after_call);
    if (!rules_.ends_at_first_call) builder_.add_jump(after_call, builder_.text(between_calls(), calls));
    builder_.add_jump(start, builder_.text(format_.opener(), after_opener(calls)));
    if (format_.calls == CallFormat::bare) builder_.add_jump(start, calls);
    return start;
  }

  /// Any text, in which whatever the parser would take for the start of a call is a valid one.
  Node text_and_calls() {
    const Node at_call = builder_.node();
    const Node start = format_.calls == CallFormat::bare
                           ? text_or_bare_call(at_call)
                           : text_until(format_.opener(), after_opener(at_call), true);
    if (enforcement_.tools.empty()) return start;
    Node after_call = rules_.ends_at_first_call ? end : start;
    if (format_.calls == CallFormat::listed) {
      after_call = builder_.text("]", after_call);
      if (!rules_.ends_at_first_call) builder_.add_jump(after_call, builder_.text(between_calls(), at_call));
    }
    builder_.add_jump(at_call, builder_.call(call_rule(), after_call));
    return start;
  }

  /// With no marker to go by, a reply that starts with a brace is a call, unless there can be none.
  Node text_or_bare_call(Node at_call) {
    const Node any_text = builder_.either({end});
    builder_.add_bytes(any_text, 0, UINT8_MAX, any_text);
    const auto text_not_starting = [&](std::string_view banned, Node after_banned,
                                       const std::map<uint8_t, Node>& first) {
      for (size_t index = banned.size(); index-- > 0;) {
        const Node node = builder_.either({end});
        std::map<uint8_t, Node> special = index == 0 ? first : std::map<uint8_t, Node>{};
        special[banned[index]] = after_banned;
        add_every_byte(node, special, any_text);
        after_banned = node;
      }
      return after_banned;
    };
    if (enforcement_.tools.empty()) return text_not_starting(R"({"name":)", at_call, {});
    const Node start = builder_.either({at_call});
    const std::map<uint8_t, Node> first{
        {'{', builder_.node()}, {' ', start}, {'\t', start}, {'\r', start}, {'\n', start}};
    builder_.add_jump(start, text_not_starting(marker::python_tag, at_call, first));
    return start;
  }

  Node after_opener(Node calls) {
    if (format_.calls != CallFormat::listed) return calls;
    return builder_.optional_text(" ", builder_.text("[", calls));
  }

  std::string between_calls() const {
    if (format_.calls == CallFormat::listed) return ", ";
    if (format_.calls == CallFormat::bare) return format_.gap;
    return (format_.calls == CallFormat::tagged ? format_.gap : "") + std::string(format_.opener());
  }

  /// One call, without its opener.
  Node call_rule() {
    const Node close = close_of_call();
    std::vector<std::pair<std::string, Node>> names;
    for (const OfferedTool& tool : enforcement_.tools) {
      const Node arguments = json_.rule(tool.is_enforced ? tool.parameters : std::nullopt,
                                        grammar::Spacing::template_style, grammar::kind::object);
      names.emplace_back(format_.calls == CallFormat::named ? std::string(tool.name) : json_string(tool.name),
                         before_arguments(builder_.call(arguments, close)));
    }
    const Node name = builder_.one_of(names);
    if (format_.calls == CallFormat::named) return name;
    return builder_.text(format_.calls == CallFormat::tagged ? "\n{\"name\": " : "{\"name\": ", name);
  }

  Node before_arguments(Node next) {
    if (format_.calls == CallFormat::bare) return builder_.text(R"(, "parameters": )", next);
    if (format_.calls != CallFormat::named) return builder_.text(R"(, "arguments": )", next);
    const Node marked = builder_.text(marker::arguments, next);
    return builder_.either({marked, builder_.text(marker::call_id, call_id(marked))});
  }

  Node close_of_call() {
    if (format_.calls == CallFormat::named) return end;
    if (format_.calls == CallFormat::tagged)
      return builder_.text("}\n", builder_.text(marker::end_tool_call, end));
    const Node brace = builder_.text("}", end);
    if (format_.calls == CallFormat::bare) return brace;
    return builder_.either({brace, builder_.text(R"(, "id": ")", call_id(builder_.text("\"", brace)))});
  }

  /// Mistral's models are trained to write one.
  Node call_id(Node next) {
    constexpr size_t length = 9;
    for (size_t count = 0; count < length; ++count) {
      const Node character = builder_.bytes('0', '9', next);
      builder_.add_bytes(character, 'A', 'Z', next);
      builder_.add_bytes(character, 'a', 'z', next);
      next = character;
    }
    return next;
  }

  /// Any text up to and with the first `mark`, whose first byte occurs in it only once.
  Node text_until(std::string_view mark, Node next, bool may_end_before) {
    std::vector<Node> matched(mark.size());
    std::ranges::generate(matched, [&] { return builder_.node(); });
    matched.push_back(next);
    for (size_t length = 0; length < mark.size(); ++length) {
      add_every_byte(matched[length], {{mark[0], matched[1]}, {mark[length], matched[length + 1]}},
                     matched[0]);
      if (may_end_before) builder_.add_jump(matched[length], end);
    }
    return matched[0];
  }

  void add_every_byte(Node from, const std::map<uint8_t, Node>& special, Node otherwise) {
    uint8_t first = 0;
    for (const auto& [byte, next] : special) {
      builder_.add_bytes(from, first, byte - 1, otherwise);
      builder_.add_bytes(from, byte, byte, next);
      first = byte + 1;
    }
    builder_.add_bytes(from, first, UINT8_MAX, otherwise);
  }

  const ReplyRules& rules_;
  const ReplyFormat& format_;
  const Enforcement& enforcement_;
  grammar::Builder builder_;
  grammar::JsonRules json_;
};

}  // namespace

std::shared_ptr<const Grammar> reply_grammar(const ReplyRules& rules, const Enforcement& enforcement) {
  const bool holds_arguments = std::ranges::any_of(enforcement.tools, &OfferedTool::is_enforced);
  if (!holds_arguments && !enforcement.forbids_calls && !enforcement.response) return nullptr;
  return std::make_shared<const Grammar>(ReplyGrammar(rules, enforcement).build());
}

}  // namespace reprise
