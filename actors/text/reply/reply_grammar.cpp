#include "actors/text/reply/reply_grammar.hpp"

#include <algorithm>
#include <map>

#include "actors/text/grammar/json_rules.hpp"
#include "actors/text/json_text.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

using grammar::end;
using grammar::NodeId;

/// Builds the grammar of a reply. Tool calls are formatted exactly as the template formats them, so that the
/// reply has the same tokens in the next prompt.
class ReplyGrammar {
 public:
  ReplyGrammar(const ReplyRules& rules, const ReplyConstraints& constraints)
      : rules_(rules), format_(rules.format), constraints_(constraints), json_(builder_) {}

  Grammar build() {
    const bool forbids_text = constraints_.requires_call || constraints_.response;
    NodeId start = with_reasoning(forbids_text ? calls_or_document() : text_and_calls());
    if (rules_.strips_space) start = builder_.optional_text(" ", start);
    std::optional<Grammar> built = builder_.finish(start);
    if (!built) throw Error::invalid("no JSON value was found that satisfies the schema");
    built->markers = rules_.markers;
    return *std::move(built);
  }

 private:
  NodeId with_reasoning(NodeId answer) {
    if (rules_.reasoning == ReasoningStart::absent) return answer;
    const NodeId after = builder_.one_of({{"", answer}, {"\n", answer}, {"\n\n", answer}});
    const NodeId reasoning = builder_.text_until(marker::end_think, after, false);
    if (rules_.reasoning == ReasoningStart::open) return reasoning;
    return builder_.either({answer, builder_.text(marker::think, reasoning)});
  }

  NodeId calls_or_document() {
    const NodeId start = builder_.node();
    if (constraints_.response)
      builder_.add_jump(start, json_.rule(constraints_.response, grammar::Spacing::free));
    if (constraints_.tools.empty()) return start;
    const NodeId after_call =
        builder_.either({format_.calls == ToolCallFormat::listed ? builder_.text("]", end) : end});
    const NodeId calls = builder_.call(call_rule(), after_call);
    if (!rules_.ends_at_first_call) builder_.add_jump(after_call, builder_.text(between_calls(), calls));
    builder_.add_jump(start, builder_.text(format_.opener(), after_opener(calls)));
    if (format_.calls == ToolCallFormat::bare) builder_.add_jump(start, calls);
    return start;
  }

  /// Any text, in which whatever the parser would take for the start of a call is a valid one.
  NodeId text_and_calls() {
    const NodeId at_call = builder_.node();
    const NodeId start = format_.calls == ToolCallFormat::bare
                             ? text_or_bare_call(at_call)
                             : builder_.text_until(format_.opener(), after_opener(at_call), true);
    if (constraints_.tools.empty()) return start;
    NodeId after_call = rules_.ends_at_first_call ? end : start;
    if (format_.calls == ToolCallFormat::listed) {
      after_call = builder_.text("]", after_call);
      if (!rules_.ends_at_first_call) builder_.add_jump(after_call, builder_.text(between_calls(), at_call));
    }
    builder_.add_jump(at_call, builder_.call(call_rule(), after_call));
    return start;
  }

  /// The bare format has no marker, so a reply that starts with a brace is a call, unless no call is allowed.
  NodeId text_or_bare_call(NodeId at_call) {
    const NodeId any_text = builder_.either({end});
    builder_.add_bytes(any_text, 0, UINT8_MAX, any_text);
    const auto text_not_starting = [&](std::string_view banned, NodeId after_banned,
                                       const std::map<uint8_t, NodeId>& first) {
      for (size_t index = banned.size(); index-- > 0;) {
        const NodeId node = builder_.either({end});
        std::map<uint8_t, NodeId> special = index == 0 ? first : std::map<uint8_t, NodeId>{};
        special[banned[index]] = after_banned;
        builder_.add_every_byte(node, special, any_text);
        after_banned = node;
      }
      return after_banned;
    };
    if (constraints_.tools.empty()) return text_not_starting(R"({"name":)", at_call, {});
    const NodeId start = builder_.either({at_call});
    const std::map<uint8_t, NodeId> first{
        {'{', builder_.node()}, {' ', start}, {'\t', start}, {'\r', start}, {'\n', start}};
    builder_.add_jump(start, text_not_starting(marker::python_tag, at_call, first));
    return start;
  }

  NodeId after_opener(NodeId calls) {
    if (format_.calls != ToolCallFormat::listed) return calls;
    return builder_.optional_text(" ", builder_.text("[", calls));
  }

  std::string between_calls() const {
    if (format_.calls == ToolCallFormat::listed) return ", ";
    if (format_.calls == ToolCallFormat::bare) return format_.gap;
    return (format_.calls == ToolCallFormat::tagged ? format_.gap : "") + std::string(format_.opener());
  }

  /// One call, without its opener.
  NodeId call_rule() {
    const NodeId close = close_of_call();
    std::vector<std::pair<std::string, NodeId>> names;
    for (const OfferedTool& tool : constraints_.tools) {
      const NodeId arguments = json_.rule(tool.is_enforced ? tool.parameters : std::nullopt,
                                          grammar::Spacing::template_style, grammar::kind::object);
      names.emplace_back(
          format_.calls == ToolCallFormat::named ? std::string(tool.name) : json_string(tool.name),
          before_arguments(builder_.call(arguments, close)));
    }
    const NodeId name = builder_.one_of(names);
    if (format_.calls == ToolCallFormat::named) return name;
    return builder_.text(format_.calls == ToolCallFormat::tagged ? "\n{\"name\": " : "{\"name\": ", name);
  }

  NodeId before_arguments(NodeId next) {
    if (format_.calls == ToolCallFormat::bare) return builder_.text(R"(, "parameters": )", next);
    if (format_.calls != ToolCallFormat::named) return builder_.text(R"(, "arguments": )", next);
    const NodeId marked = builder_.text(marker::arguments, next);
    return builder_.either({marked, builder_.text(marker::call_id, call_id(marked))});
  }

  NodeId close_of_call() {
    if (format_.calls == ToolCallFormat::named) return end;
    if (format_.calls == ToolCallFormat::tagged)
      return builder_.text("}\n", builder_.text(marker::end_tool_call, end));
    const NodeId brace = builder_.text("}", end);
    if (format_.calls == ToolCallFormat::bare) return brace;
    return builder_.either({brace, builder_.text(R"(, "id": ")", call_id(builder_.text("\"", brace)))});
  }

  /// A nine-character call id, which Mistral's models are trained to write.
  NodeId call_id(NodeId next) {
    constexpr size_t length = 9;
    for (size_t count = 0; count < length; ++count) {
      const NodeId character = builder_.bytes('0', '9', next);
      builder_.add_bytes(character, 'A', 'Z', next);
      builder_.add_bytes(character, 'a', 'z', next);
      next = character;
    }
    return next;
  }

  const ReplyRules& rules_;
  const ReplyFormat& format_;
  const ReplyConstraints& constraints_;
  grammar::GrammarBuilder builder_;
  grammar::JsonRules json_;
};

}  // namespace

std::shared_ptr<const Grammar> reply_grammar(const ReplyRules& rules, const ReplyConstraints& constraints) {
  const bool enforces_arguments = std::ranges::any_of(constraints.tools, &OfferedTool::is_enforced);
  if (!enforces_arguments && !constraints.forbids_calls && !constraints.response) return nullptr;
  return std::make_shared<const Grammar>(ReplyGrammar(rules, constraints).build());
}

}  // namespace reprise
