#include "actors/text/reply/calls/json_calls.hpp"

#include <algorithm>
#include <ranges>

#include "actors/text/json_text.hpp"
#include "actors/text/reply/syntax.hpp"

namespace reprise {
namespace {

/// Their text is kept, since printing the values again would round a long number.
std::optional<std::string_view> text_of_arguments(const Json& call, std::string_view text,
                                                  const CallSyntax& syntax) {
  const auto members = call.members();
  for (const std::string_view key : {"arguments", "parameters"}) {
    const std::optional<Json> arguments = call.find(key);
    if (!arguments) continue;
    if (arguments->is(Json::Type::string)) return arguments->as_string();
    const auto keys = members | std::views::keys;
    return texts_of_values(text).at(std::ranges::find(keys, key) - keys.begin());
  }
  // Its arguments may be under another key. And where no marker is needed, a name alone is not a call.
  if (members.size() > 1 || !syntax.may_follow_text) return std::nullopt;
  return "{}";
}

std::optional<ToolCall> read_json_call(const Json& call, std::string_view text, const ReplyRules& rules) {
  ToolCall read{.name = std::string(call.at("name").as_string())};
  const std::optional<std::string_view> arguments = text_of_arguments(call, text, *rules.format.calls);
  if (!rules.tools.contains(read.name) || !arguments ||
      !JsonDocument(*arguments).root().is(Json::Type::object))
    return std::nullopt;
  read.arguments = in_template_style(arguments->substr(arguments->find('{')));
  return read;
}

}  // namespace

std::vector<ToolCall> read_json_calls(std::string_view json, const ReplyRules& rules) try {
  const JsonDocument document(json);
  const bool is_list = document.root().is(Json::Type::array);
  const std::vector<Json> values = is_list ? document.root().items() : std::vector{document.root()};
  const std::vector<std::string_view> texts = is_list ? texts_of_values(json) : std::vector{json};
  std::vector<ToolCall> calls;
  for (const auto& [value, text] : std::views::zip(values, texts)) {
    std::optional<ToolCall> call = read_json_call(value, text, rules);
    if (!call) return {};
    calls.push_back(*std::move(call));
  }
  return calls;
} catch (const Error&) {
  return {};
}

}  // namespace reprise
