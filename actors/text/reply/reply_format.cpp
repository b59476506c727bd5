#include "actors/text/reply/reply_format.hpp"

#include <algorithm>

#include "actors/text/reply/syntax.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

constexpr std::string_view gap_characters = " \n";

/// The prompt after a question and, if there is one, an answer. Empty if the template refuses them.
std::string prompt_after(const ChatTemplate& chat_template, const std::optional<ChatMessage>& answer) {
  Chat chat{.messages = {{.content = "Hello."}},
            .tools = R"([{"type": "function", "function": {"name": "probe_tool", "description": "Anything.",
              "parameters": {"type": "object", "required": [], "properties": {}}}}])"};
  if (answer) {
    chat.messages.push_back(*answer);
    for (const ToolCall& call : answer->tool_calls)
      chat.messages.push_back({.role = Role::tool, .content = "Done.", .tool_call_id = call.id});
  }
  try {
    return chat_template.render(chat, {}, limits::template_trial_steps).text;
  } catch (const Error&) {
    return {};
  }
}

const CallSyntax* syntax_of_calls(const std::string& prompt) {
  std::string squeezed = prompt;
  std::erase_if(squeezed, [](char byte) { return gap_characters.contains(byte); });
  for (const CallSyntax& syntax : call_syntaxes()) {
    if (prompt.contains(syntax.signature) || squeezed.contains(syntax.signature)) return &syntax;
  }
  return nullptr;
}

const ReasoningSyntax* syntax_of_reasoning(const std::string& prompts, const Tokenizer& tokenizer) {
  for (const ReasoningSyntax& syntax : reasoning_syntaxes()) {
    if (tokenizer.find(syntax.signature) || prompts.contains(syntax.signature)) return &syntax;
  }
  return nullptr;
}

/// Adds the control tokens that `texts` have between angle or square brackets.
void add_markers(Tokens& tokens, const std::vector<std::string_view>& texts, const Tokenizer& tokenizer) {
  for (const std::string_view text : texts) {
    for (size_t start = text.find_first_of("<["); start != std::string_view::npos;
         start = text.find_first_of("<[", start + 1)) {
      const std::optional<Token> token =
          tokenizer.find(text.substr(start, text.find_first_of(">]", start) + 1 - start));
      if (token && tokenizer.is_control(*token) && !std::ranges::contains(tokens, *token))
        tokens.push_back(*token);
    }
  }
}

Tokens markers_of(const CallSyntax& syntax, const Tokenizer& tokenizer) {
  const grammar::Notation& arguments = *syntax.arguments;
  Tokens tokens;
  add_markers(tokens, syntax.headers, tokenizer);
  add_markers(tokens,
              {syntax.opener, syntax.closer, arguments.keys.open, arguments.keys.close, arguments.colon,
               arguments.inside().strings.close, arguments.object_close},
              tokenizer);
  return tokens;
}

Tokens markers_of(const ReasoningSyntax& syntax, const Tokenizer& tokenizer) {
  Tokens tokens;
  add_markers(tokens, syntax.text_headers, tokenizer);
  add_markers(tokens, {syntax.open, syntax.close, syntax.next_message}, tokenizer);
  return tokens;
}

}  // namespace

ReplyFormat ReplyFormat::detect(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
  const ToolCall call{"c1", "probe_call", R"({"probe_key": "probe_value"})"};
  const std::string text = "probe_text";
  const auto prompt_with = [&](ChatMessage answer) {
    answer.role = Role::assistant;
    return prompt_after(chat_template, answer);
  };
  ReplyFormat format{
      .calls = syntax_of_calls(prompt_with({.tool_calls = {call}})),
      .reasoning = syntax_of_reasoning(
          prompt_with({.content = text}) + prompt_with({.reasoning = "Hm.", .tool_calls = {call}}),
          tokenizer)};
  if (format.reasoning != nullptr) format.reasoning_tokens = markers_of(*format.reasoning, tokenizer);
  // Calls that are messages can be found only among other messages.
  if (format.calls != nullptr && format.calls->opener.empty() != format.has_channels())
    format.calls = nullptr;
  if (format.calls == nullptr) return format;
  format.call_tokens = markers_of(*format.calls, tokenizer);

  const std::string beside_text = prompt_with({.content = text, .tool_calls = {call}});
  if (const size_t found = beside_text.find(text); found != std::string::npos) {
    const std::string after = beside_text.substr(found + text.size());
    format.call_gap = format.text_gap = after.substr(0, after.find_first_not_of(gap_characters));
  }
  const std::string two_calls = prompt_with({.tool_calls = {call, {"c2", call.name, call.arguments}}});
  format.has_parallel_calls = !two_calls.empty() && !format.has_channels();
  if (const size_t second = two_calls.rfind(format.calls->opener); second != std::string::npos) {
    const std::string before = two_calls.substr(0, second);
    format.call_gap = before.substr(before.find_last_not_of(gap_characters) + 1);
  }
  return format;
}

bool ReplyFormat::has_channels() const {
  return reasoning != nullptr && reasoning->has_channels();
}

}  // namespace reprise
