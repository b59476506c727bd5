#include "actors/text/chat/message_values.hpp"

#include <algorithm>
#include <map>

#include "actors/text/chat/call_arguments.hpp"
#include "actors/text/chat/role_name.hpp"
#include "actors/text/jinja/printing.hpp"

namespace reprise {

namespace {

using jinja::Arena;
using jinja::Dict;
using jinja::Text;
using jinja::TextBuilder;
using jinja::TextOrigin;
using jinja::Value;

/// The 1-based position of each of a message's tool calls, by id.
using CallNumbers = std::map<std::string_view, size_t>;

Text request_text(std::string_view bytes) {
  return Text(bytes, TextOrigin::request);
}

/// The arguments as a dict; as text if they are not a JSON object.
Value parse_arguments(Arena& arena, std::string_view arguments) {
  if (arguments.find_first_not_of(" \t\r\n") == std::string_view::npos) return &arena.new_dict();
  std::optional<JsonDocument> document;
  try {
    document.emplace(arguments);
  } catch (const Error&) {
    return request_text(arguments);
  }
  return document->root().is(Json::Type::object) ? arena.from_request(*document) : request_text(arguments);
}

/// Mistral's templates take only ids of nine letters and digits. Any other becomes its FNV-1a hash, which is
/// the same in every turn and on every machine.
Text nine_character_id(Arena& arena, std::string_view id) {
  constexpr std::string_view alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  constexpr size_t length = 9;
  if (id.size() == length && id.find_first_not_of(alphabet) == std::string_view::npos)
    return request_text(id);
  uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : id) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  std::string digits;
  for (; digits.size() < length; hash /= alphabet.size()) digits += alphabet[hash % alphabet.size()];
  return copy_text(arena, digits, TextOrigin::request);
}

Text join_texts(Arena& arena, const Text& first, const Text& separator, const Text& second) {
  if (first.empty() || second.empty()) return first.empty() ? second : first;
  return concatenate(arena, concatenate(arena, first, separator), second);
}

// The inlined forms. None depends on a later message, so a longer chat keeps the prefix of a shorter one. A
// call has no id, since the model did not write one.

Text inlined_tools(Arena& arena, std::span<const Value> tools) {
  TextBuilder text(arena);
  text.append("You can call these tools:\n<tools>\n");
  for (const Value& tool : tools) {
    text.append(to_json(arena, tool));
    text.append("\n");
  }
  text.append(
      "</tools>\nTo call one, write:\n<tool_call>\n{\"name\": <its name>, \"arguments\": <a JSON "
      "object>}\n</tool_call>");
  return text.finish();
}

Text inlined_call(Arena& arena, const ToolCall& call, const Value& arguments) {
  Dict& fields = arena.new_dict();
  fields.set(arena, "name", request_text(call.name));
  fields.set(arena, "arguments", arguments);
  TextBuilder text(arena);
  text.append("<tool_call>\n");
  text.append(to_json(arena, &fields));
  text.append("\n</tool_call>");
  return text.finish();
}

/// If there were several `calls`, the text says which one the result answers.
Text inlined_result(Arena& arena, const ChatMessage& result, const CallNumbers& calls) {
  TextBuilder text(arena);
  text.append("<tool_response");
  if (const auto call = calls.find(result.tool_call_id); calls.size() > 1 && call != calls.end()) {
    text.append(" call=");
    text.append(std::to_string(call->second));
  }
  text.append(">\n");
  text.append(request_text(result.content));
  text.append("\n</tool_response>");
  return text.finish();
}

/// For each call, the results that answer it. One with an unknown id answers the call in its own position.
std::vector<std::vector<const ChatMessage*>> results_by_call(std::span<const ToolCall> calls,
                                                             std::span<const ChatMessage> results) {
  std::multimap<std::string_view, size_t> unanswered;
  for (size_t index = 0; const ToolCall& call : calls) unanswered.emplace(call.id, index++);
  std::vector<std::vector<const ChatMessage*>> answers(calls.size());
  for (size_t position = 0; const ChatMessage& result : results) {
    size_t index = std::min(position++, calls.size() - 1);
    const auto call = unanswered.lower_bound(result.tool_call_id);
    if (call != unanswered.end() && call->first == result.tool_call_id)
      index = unanswered.extract(call).mapped();
    answers[index].push_back(&result);
  }
  return answers;
}

/// Converts chat messages to the template's values, inlining what the template does not support.
class MessageWriter {
 public:
  MessageWriter(Arena& arena, const TemplateCapabilities& capabilities)
      : arena_(arena), capabilities_(capabilities) {}

  jinja::List messages() const { return messages_; }

  /// Starts a message, into which the next one is merged if it has the same role.
  void add_inlined(Role role, const Text& text) {
    Dict& fields = add_text(role, text);
    open_ = {role, &fields};
  }

  /// Merges a system message that the template would reject, drop or move into a system or user message.
  void merge_system_message(const ChatMessage& message) {
    const bool joins_last =
        last_.fields != nullptr && (last_.role == Role::system || last_.role == Role::user);
    open_ = joins_last ? last_ : OpenMessage{};
    add_inlined(joins_last ? last_.role : Role::user, request_text(message.content));
  }

  void add(const ChatMessage& message) { add(message, message.tool_calls); }

  /// Whether the template would show only the first of the message's calls.
  bool must_split(const ChatMessage& message) const {
    return message.tool_calls.size() > 1 && !capabilities_.supports_parallel_calls &&
           template_supports(message);
  }

  /// Adds the calls as if the model had made each after the result of the one before.
  void add_split(const ChatMessage& message, std::span<const ChatMessage> results) {
    const std::span calls(message.tool_calls);
    const ChatMessage without_text{.role = Role::assistant};
    for (size_t index = 0; const auto& answers : results_by_call(calls, results)) {
      add(index == 0 ? message : without_text, calls.subspan(index, 1));
      for (const ChatMessage* result : answers) add(*result);
      ++index;
    }
  }

 private:
  struct OpenMessage {
    Role role = Role::user;
    Dict* fields = nullptr;
  };

  void add(const ChatMessage& message, std::span<const ToolCall> calls) {
    if (message.role == Role::tool && inlines_results_)
      return add_inlined(Role::user, inlined_result(arena_, message, inlined_calls_));
    // A template may look for the call that a result answers, so results take the form of their calls.
    if (!calls.empty()) inlines_results_ = !template_supports(message);

    Text content = request_text(message.content);
    Text reasoning = request_text(message.reasoning);
    const bool joins_texts = capabilities_.misplaces_content ||
                             (!reasoning.empty() && !capabilities_.supports_calls_with_both_texts);
    if (!calls.empty() && !inlines_results_ && joins_texts)
      reasoning = join_texts(arena_, reasoning, Text("\n\n"), std::exchange(content, {}));
    Dict& fields = add_text(message.role, content);
    if (!message.name.empty()) fields.set(arena_, "name", request_text(message.name));
    if (!reasoning.empty()) fields.set(arena_, capabilities_.reasoning_key, reasoning);
    if (message.role == Role::tool) fields.set(arena_, "tool_call_id", id_text(message.tool_call_id));
    if (!calls.empty()) inlines_results_ ? inline_calls(calls, fields) : set_calls(calls, fields);
  }

  Dict& add_text(Role role, const Text& text) {
    if (const OpenMessage open = std::exchange(open_, {}); open.fields != nullptr && open.role == role) {
      extend_content(*open.fields, text);
      return *open.fields;
    }
    Dict& fields = arena_.new_dict();
    fields.reserve(2);
    fields.set(arena_, "role", Text(role_name(role)));
    fields.set(arena_, "content", text);
    arena_.append(messages_, &fields);
    last_ = {role, &fields};
    return fields;
  }

  void extend_content(Dict& fields, const Text& text, const Text& separator = Text("\n\n")) {
    fields.set(arena_, "content", join_texts(arena_, fields.find("content")->as_text(), separator, text));
  }

  Text id_text(std::string_view id) {
    return capabilities_.requires_nine_character_ids ? nine_character_id(arena_, id) : request_text(id);
  }

  bool template_supports(const ChatMessage& message) const {
    return capabilities_.supports_tool_calls && message.role == Role::assistant &&
           (message.content.empty() || capabilities_.supports_calls_with_content);
  }

  void inline_calls(std::span<const ToolCall> calls, Dict& fields) {
    inlined_calls_.clear();
    for (size_t number = 1; const ToolCall& call : calls) {
      // Spaced as SmolLM3 writes them, so that its reply is cached when it comes back.
      extend_content(fields, inlined_call(arena_, call, parse_arguments(arena_, call.arguments)),
                     number == 1 ? Text("\n\n") : Text("\n"));
      inlined_calls_.emplace(call.id, number++);
    }
  }

  void set_calls(std::span<const ToolCall> calls, Dict& fields) {
    jinja::List values;
    for (const ToolCall& call : calls) arena_.append(values, call_value(call));
    fields.set(arena_, "tool_calls", values);
    if (capabilities_.requires_null_content && fields.find("content")->as_text().empty())
      fields.set(arena_, "content", jinja::None{});
  }

  Value arguments_value(const ToolCall& call) {
    if (capabilities_.requires_string_arguments)
      return call.arguments.empty() ? Text("{}") : request_text(call.arguments);
    const Value arguments = parse_arguments(arena_, call.arguments);
    if (!arguments.is<Text>() || capabilities_.supports_malformed_arguments) return arguments;
    Dict& wrapper = arena_.new_dict();
    wrapper.set(arena_, invalid_arguments_key, arguments);
    return &wrapper;
  }

  Value call_value(const ToolCall& call) {
    Dict& function = arena_.new_dict();
    function.set(arena_, "name", request_text(call.name));
    function.set(arena_, "arguments", arguments_value(call));
    Dict& fields = arena_.new_dict();
    fields.set(arena_, "id", id_text(call.id));
    fields.set(arena_, "type", Text("function"));
    fields.set(arena_, "function", &function);
    return &fields;
  }

  Arena& arena_;
  const TemplateCapabilities& capabilities_;
  jinja::List messages_;
  OpenMessage open_;
  OpenMessage last_;
  CallNumbers inlined_calls_;
  bool inlines_results_ = !capabilities_.supports_tool_calls;
};

}  // namespace

jinja::List message_values(Arena& arena, std::span<const ChatMessage> messages, std::span<const Value> tools,
                           const TemplateCapabilities& capabilities) {
  MessageWriter writer(arena, capabilities);
  if (!tools.empty() && !capabilities.supports_tools) {
    writer.add_inlined(capabilities.supports_system ? Role::system : Role::user, inlined_tools(arena, tools));
  }
  for (auto next = messages.begin(); next != messages.end();) {
    const ChatMessage& message = *next++;
    if (message.role == Role::system && &message != &messages.front() &&
        !capabilities.supports_later_system) {
      writer.merge_system_message(message);
    } else if (writer.must_split(message)) {
      const auto is_result = [](const ChatMessage& later) { return later.role == Role::tool; };
      const std::span results(next, std::find_if_not(next, messages.end(), is_result));
      writer.add_split(message, results);
      next += std::ssize(results);
    } else {
      writer.add(message);
    }
  }
  return writer.messages();
}

}  // namespace reprise
