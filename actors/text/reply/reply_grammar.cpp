#include "actors/text/reply/reply_grammar.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "actors/text/grammar/json_rules.hpp"
#include "actors/text/grammar/text_grammar.hpp"
#include "actors/text/reply/syntax.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

using grammar::end;
using grammar::NodeId;

/// Builds the grammar of a reply. Tool calls are formatted exactly as the template formats them, so that the
/// reply has the same tokens in the next prompt.
class ReplyGrammar {
 public:
  explicit ReplyGrammar(const ReplyRules& rules)
      : rules_(rules), syntax_(rules.format.calls), json_(builder_) {}

  Grammar build() {
    NodeId start = rules_.format.has_channels() ? messages() : with_reasoning(answer());
    if (rules_.strips_space) start = builder_.optional_text(" ", start);
    std::optional<Grammar> built = builder_.finish(start);
    if (!built) {
      throw Error::invalid(rules_.response_grammar ? "no text satisfies the grammar"
                                                   : "no JSON value was found that satisfies the schema");
    }
    built->markers = rules_.markers;
    return *std::move(built);
  }

 private:
  using Marks = std::vector<std::pair<std::string_view, NodeId>>;

  bool allows_text() const { return !rules_.requires_call && !rules_.is_structured(); }

  /// A reply of a model with channels.
  NodeId messages() {
    const ReasoningSyntax& channels = *rules_.format.reasoning;
    const NodeId start = builder_.node();
    const NodeId next_message = builder_.text(channels.next_message, start);
    const NodeId reasoning = builder_.text_until({{channels.close, next_message}});
    builder_.add_jump(start, builder_.text(channels.open, reasoning));
    if (!rules_.tools.empty()) builder_.add_jump(start, call_rule());
    NodeId text = rules_.is_structured() ? document() : builder_.text(channels.close, next_message);
    if (allows_text()) text = builder_.text_until({{channels.close, next_message}}, true);
    for (const Frame header : rules_.requires_call ? std::span<const Frame>() : channels.text_headers)
      builder_.add_jump(start, builder_.text(header, text));
    if (rules_.reasoning == ReasoningStart::possible) return start;
    return rules_.reasoning == ReasoningStart::open ? reasoning : text;
  }

  NodeId with_reasoning(NodeId answer) {
    NodeId start = answer;
    if (rules_.reasoning != ReasoningStart::absent) {
      const ReasoningSyntax& syntax = *rules_.format.reasoning;
      const NodeId after = builder_.one_of({{"", answer}, {"\n", answer}, {"\n\n", answer}});
      Marks marks{{syntax.close, after}};
      if (!rules_.tools.empty() && syntax_->ends_reasoning) marks.emplace_back(syntax_->opener, at_call_);
      const NodeId reasoning = builder_.text_until(marks);
      if (rules_.reasoning == ReasoningStart::open) return reasoning;
      start = builder_.either({answer, builder_.text(syntax.open, reasoning)});
    }
    return syntax_ == nullptr || rules_.is_continuation ? start
                                                        : builder_.optional_text(syntax_->lead, start);
  }

  NodeId answer() { return allows_text() ? text_and_calls() : calls_or_document(); }

  NodeId document() {
    if (rules_.response_schema) return json_.rule(rules_.response_schema->root(), grammar::free_json);
    try {
      grammar::StringRules plain_text(builder_, {});
      return grammar::string_in(*rules_.response_grammar, plain_text);
    } catch (const Error& error) {
      throw error.within("the reply's grammar");
    }
  }

  NodeId calls_or_document() {
    const NodeId start = builder_.node();
    if (rules_.is_structured()) builder_.add_jump(start, document());
    if (rules_.tools.empty()) return start;
    const NodeId after_call = builder_.either({builder_.text(syntax_->is_list ? "]" : "", end)});
    const NodeId calls = builder_.call(call_rule(), after_call);
    if (!rules_.ends_at_first_call) builder_.add_jump(after_call, builder_.text(between_calls(), calls));
    builder_.add_jump(at_call_, calls);
    builder_.add_jump(start, builder_.text(syntax_->opener, after_opener(calls)));
    if (!syntax_->may_follow_text) builder_.add_jump(start, calls);
    return start;
  }

  /// Any text, in which an opener starts a valid call.
  NodeId text_and_calls() {
    const bool has_implicit_opener = syntax_->may_follow_text && !syntax_->implicit_opener.empty();
    Marks openers{{syntax_->opener, after_opener(at_call_)}};
    if (has_implicit_opener) openers.emplace_back(syntax_->implicit_opener, builder_.node());
    const NodeId start = syntax_->may_follow_text ? builder_.text_until(openers, true) : text_or_bare_call();
    if (rules_.tools.empty()) return start;
    NodeId after_call = rules_.ends_at_first_call ? end : start;
    if (syntax_->is_list) {
      after_call = builder_.either({builder_.text("]", after_call)});
      if (!rules_.ends_at_first_call) builder_.add_jump(after_call, builder_.text(between_calls(), at_call_));
    }
    builder_.add_call(at_call_, call_rule(), after_call);
    if (has_implicit_opener)
      builder_.add_call(openers.back().second, call_rule(syntax_->implicit_opener), after_call);
    return start;
  }

  /// With no opener, a reply that starts with a brace is a call, unless no call is allowed.
  NodeId text_or_bare_call() {
    const NodeId any_text = builder_.either({end});
    builder_.add_bytes(any_text, 0, UINT8_MAX, any_text);
    if (rules_.is_continuation) return any_text;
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
    const Frame header = syntax_->headers.front();
    if (rules_.tools.empty()) return text_not_starting(header.substr(0, header.find(' ')), at_call_, {});
    const NodeId start = builder_.either({at_call_});
    const std::map<uint8_t, NodeId> first{
        {'{', builder_.node()}, {' ', start}, {'\t', start}, {'\r', start}, {'\n', start}};
    builder_.add_jump(start, text_not_starting(syntax_->opener, at_call_, first));
    return start;
  }

  NodeId after_opener(NodeId calls) {
    return syntax_->is_list ? builder_.optional_text(" ", builder_.text("[", calls)) : calls;
  }

  std::string between_calls() const {
    if (syntax_->is_list) return ", ";
    return rules_.format.call_gap + std::string(syntax_->may_follow_text ? syntax_->opener : "");
  }

  /// One call, without its opener, and without its header's start as far as `written`.
  NodeId call_rule(std::string_view written = {}) {
    if (arguments_.empty()) {
      NodeId close = builder_.text(syntax_->closer, end);
      if (syntax_->is_json_object()) close = any_frame(syntax_->trailers, close);
      for (const auto& [name, tool] : rules_.tools)
        arguments_.emplace_back(spelt(name), builder_.call(arguments(name, tool), close));
    }
    // Headers that start alike share a trie of the names, and each header's end is one rule for all tools.
    std::map<Frame, std::vector<Frame>> endings;
    for (Frame header : syntax_->headers) {
      header.remove_prefix(header.find(written) + written.size());
      const size_t slot = header.find(name_slot);
      endings[header.substr(0, slot)].push_back(header.substr(slot + name_slot.size()));
    }
    const NodeId start = builder_.node();
    for (const auto& [before_name, after_name] : endings) {
      const NodeId ending = any_frame(after_name, end);
      std::vector names = arguments_;
      for (NodeId& next : names | std::views::values) next = builder_.call(ending, next);
      builder_.add_jump(start, builder_.text(before_name, builder_.one_of(names)));
    }
    return start;
  }

  std::string spelt(const std::string& name) const {
    if (!syntax_->is_json_object()) return name;
    const std::string quoted = json_string(name);
    return quoted.substr(1, quoted.size() - 2);
  }

  NodeId arguments(const std::string& name, const OfferedTool& tool) {
    try {
      if (tool.input) return json_.custom_input(*tool.input, *syntax_->arguments);
    } catch (const Error& error) {
      throw error.within("the grammar of the tool " + in_quotes(name));
    }
    return json_.rule(tool.is_enforced ? std::optional(tool.parameters) : std::nullopt, *syntax_->arguments,
                      grammar::kind::object);
  }

  /// The frames have no name in them.
  NodeId any_frame(std::span<const Frame> frames, NodeId next) {
    std::vector<std::pair<std::string, NodeId>> texts;
    for (const Frame frame : frames) {
      const size_t slot = frame.find(id_slot);
      texts.emplace_back(
          frame.substr(0, slot),
          slot == Frame::npos ? next : call_id(builder_.text(frame.substr(slot + id_slot.size()), next)));
    }
    return builder_.one_of(texts);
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
  /// Not null if the prompt offers tools.
  const CallSyntax* syntax_;
  grammar::GrammarBuilder builder_;
  grammar::JsonRules json_;
  /// Where a call starts, after its opener. Nothing follows it if no tool may be called.
  NodeId at_call_ = builder_.node();
  /// Each tool's name, and a rule for the rest of its call from the arguments on.
  std::vector<std::pair<std::string, NodeId>> arguments_;
};

}  // namespace

std::shared_ptr<const Grammar> reply_grammar(const ReplyRules& rules) {
  const bool enforces_arguments =
      std::ranges::any_of(rules.tools | std::views::values, &OfferedTool::is_enforced);
  if (!enforces_arguments && !rules.forbids_calls && !rules.is_structured()) return nullptr;
  return std::make_shared<const Grammar>(ReplyGrammar(rules).build());
}

}  // namespace reprise
