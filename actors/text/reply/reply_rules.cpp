#include "actors/text/reply/reply_rules.hpp"

#include <algorithm>
#include <ranges>

#include "actors/text/reply/reply_grammar.hpp"
#include "actors/text/reply/syntax.hpp"

namespace reprise {
namespace {

using Mode = ToolChoice::Mode;
using OfferedTools = decltype(ReplyRules::tools);

ReasoningStart reasoning_after(std::span<const Token> prompt, const ReplyRules& rules,
                               const Tokenizer& tokenizer) {
  const ReasoningSyntax* syntax = rules.format.reasoning;
  if (syntax == nullptr) return ReasoningStart::absent;
  constexpr size_t tail_tokens = 32;
  std::string tail;
  for (const Token token : prompt.last(std::min(prompt.size(), tail_tokens))) tail += tokenizer.bytes(token);
  tail.erase(tail.find_last_not_of(" \n") + 1);
  if (tail.ends_with(syntax->open)) return ReasoningStart::open;
  const bool is_closed = tail.ends_with(syntax->close) && !syntax->has_channels();
  return is_closed || rules.is_continuation ? ReasoningStart::absent : ReasoningStart::possible;
}

/// Skips any entry that is not a named function. That is no error, since a template accepts any list.
OfferedTools read_tools(const Json& list, const std::vector<ToolGrammar>& grammars) {
  static const JsonDocument no_parameters(
      R"({"type":"object","properties":{},"additionalProperties":false})");
  OfferedTools tools;
  for (const Json& entry : list.items()) {
    if (!entry.is(Json::Type::object)) continue;
    const Json function = entry.find("function").value_or(entry);
    const std::optional<Json> name = function.is(Json::Type::object) ? function.find("name") : std::nullopt;
    if (!name || !name->is(Json::Type::string)) continue;
    const std::optional<Json> strict = function.find("strict");
    tools.emplace(name->as_string(), OfferedTool{function.find("parameters").value_or(no_parameters.root()),
                                                 strict && strict->as_bool()});
  }
  for (const auto& [name, input] : grammars) {
    if (const auto tool = tools.find(name); tool != tools.end())
      tool->second = {tool->second.parameters, true, input};
  }
  return tools;
}

/// Keeps only the tools that `tool_choice` allows.
void apply_choice(OfferedTools& tools, const ToolChoice& choice) {
  if (choice.mode == Mode::none) tools.clear();
  if (choice.mode != Mode::required) return;
  if (tools.empty())
    throw Error::invalid("tool_choice requires a call, but no tools are offered", "tool_choice");
  if (!choice.name.empty()) {
    std::erase_if(tools, [&](const auto& tool) { return tool.first != choice.name; });
    if (tools.empty()) {
      throw Error::invalid("tool_choice names " + in_quotes(choice.name) + ", which is not among the tools",
                           "tool_choice");
    }
  }
  for (OfferedTool& tool : tools | std::views::values) tool.is_enforced = true;
}

void offer_tools(ReplyRules& rules, std::string_view tools, const Generation& generation) {
  const ToolChoice& choice = generation.tool_choice;
  if (!tools.empty()) {
    // Wrapped in their field's name, so that errors give the whole path.
    const Json root = rules.tools_document.emplace(R"({"tools":)" + std::string(tools) + "}").root();
    rules.tools = read_tools(root.at("tools"), generation.tool_grammars);
  }
  // Whatever the tool choice, since a client would take an unparsed call for the model's answer.
  if (!rules.tools.empty() && rules.format.calls == nullptr) {
    throw Error::invalid(
        "this model writes tool calls in a format that is not supported; leave out the tools, or serve the "
        "model through an upstream engine",
        "tools");
  }
  rules.requires_call = choice.mode == Mode::required;
  rules.forbids_calls = choice.mode == Mode::none && !rules.tools.empty();
  apply_choice(rules.tools, choice);
  rules.ends_at_first_call = !generation.parallel_tool_calls || !rules.format.has_parallel_calls ||
                             (rules.requires_call && !choice.name.empty());
}

}  // namespace

ReplyRules ReplyRules::of(const Call& call, std::span<const Token> prompt, const ReplyFormat& format,
                          const Tokenizer& tokenizer) {
  const Generation& generation = call.generation;
  const auto* chat = std::get_if<Chat>(&call.prompt);
  ReplyRules rules;
  if (chat != nullptr) {
    rules.format = format;
    rules.is_continuation = chat->continue_final_message;
    rules.strips_space = tokenizer.strips_leading_space() && !rules.is_continuation;
  }
  rules.reasoning = reasoning_after(prompt, rules, tokenizer);
  offer_tools(rules, chat != nullptr ? std::string_view(chat->tools) : "", generation);
  if (!rules.requires_call) {
    if (!generation.response_schema.empty())
      rules.response_schema.emplace(generation.response_schema, "the response's schema");
    rules.response_grammar = generation.response_grammar;
  }
  // A stop string would cut a document short.
  if (!rules.is_structured()) rules.stop = generation.stop;

  if (!rules.tools.empty()) rules.markers = format.call_tokens;
  const ReasoningSyntax* reasoning = rules.format.reasoning;
  const bool may_reason_later = reasoning != nullptr && (reasoning->has_channels() || reasoning->may_recur);
  if (rules.reasoning != ReasoningStart::absent || may_reason_later)
    std::ranges::copy(format.reasoning_tokens, std::back_inserter(rules.markers));
  rules.grammar = reply_grammar(rules);
  return rules;
}

}  // namespace reprise
