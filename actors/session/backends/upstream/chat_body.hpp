#pragma once

#include <string>
#include <string_view>

#include "schema/call.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Rewrites a chat into an equivalent one that engines with these features accept.
void adapt_to_engines(Call& call, const EngineFeatures& features);

/// The JSON body of a streaming Chat Completions request, or of a Completions request if the prompt is not a
/// chat. It begins with `model`, and lacks `constraint_fields`, `template_fields`, `max_tokens` and the
/// closing brace.
std::string chat_body(const Call& call, std::string_view model);

/// The JSON members for a grammar and `min_tokens`, each after a comma. They are in vLLM's words, which the
/// upstream actor restates for its engine.
std::string constraint_fields(const Generation& generation);

/// The JSON members for a chat's template variables, each after a comma. `budget_field` is as in
/// `EngineFeatures`.
std::string template_fields(const std::string& variables, std::string_view budget_field);

/// Wraps truncated tool-call arguments in a JSON object, because engines refuse a history that contains them.
/// Gives nothing if the arguments are complete.
std::optional<std::string> repaired_arguments(std::string_view arguments);

/// Filters a tool list down to one tool. With `required`, this forces that tool on any engine.
std::string only_tool(const Json& tools, std::string_view name);

}  // namespace reprise
