#include "actors/text/chat/reasoning_effort.hpp"

#include <cstring>
#include <map>

#include "schema/util/json.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

std::optional<std::string> with_fallback_effort(std::string_view variables, const Error& refusal) {
  static const std::map<std::string_view, std::string_view> nearest{
      {"none", "low"}, {"minimal", "low"}, {"xhigh", "high"}, {"max", "high"}, {"ultra", "high"}};
  if (variables.empty() || strcasestr(refusal.what(), "effort") == nullptr) return std::nullopt;
  const JsonDocument document(variables);
  const auto effort = document.root().find(reasoning_variable::effort);
  if (!effort || !effort->is(Json::Type::string)) return std::nullopt;

  JsonWriter json;
  json.object([&] {
    json.members(document.root(), {reasoning_variable::effort});
    if (const auto fallback = nearest.find(effort->as_string()); fallback != nearest.end())
      json.field(reasoning_variable::effort, fallback->second);
  });
  return json.take();
}

}  // namespace reprise
