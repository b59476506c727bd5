#pragma once

#include <string>
#include <string_view>

#include "schema/call.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Changes a chat into one that these engines take, and that means the same.
void adapt_to_engines(Call& call, const EngineFeatures& features);

/// A call as a request for a stream from Chat Completions, or from Completions if its prompt is bare. It
/// begins with its `model`, and lacks its `template_fields`, `max_tokens` and the closing brace.
std::string chat_body(const Call& call, std::string_view model);

/// The members that a chat's variables make, each after a comma. `budget_field` is as in `EngineFeatures`.
std::string template_fields(const std::string& variables, std::string_view budget_field);

/// Engines refuse a history with a call that was cut short. For such arguments, an object that holds their
/// text.
std::optional<std::string> mended_arguments(std::string_view arguments);

/// A list of tools without all but one: with `required`, that is how to name a tool to any engine.
std::string only_tool(const Json& tools, std::string_view name);

}  // namespace reprise
