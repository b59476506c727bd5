#include "apps/gateway/tool_set.hpp"

#include <fmt/format.h>

#include "apps/gateway/request_fields.hpp"
#include "schema/json_writer.hpp"

namespace reprise {

void ToolSet::add_function(const Json& tool, std::string_view schema_key, std::string_view name_space) {
  const auto schema = tool.find(schema_key);
  if (schema && !schema->is(Json::Type::object)) throw schema->wrong_type("an object");
  add(tool, {std::string(name_space), std::string(tool.at("name").as_string())},
      tool.find("description").transform(&Json::as_string), schema ? schema->dump() : "");
}

void ToolSet::add_custom(const Json& tool, std::string_view name_space) {
  std::string description = text_at(tool, "description");
  if (const auto format = tool.find("format"); format && view_at(*format, "type") == "grammar") {
    description += fmt::format("\nThe input must match this {} grammar:\n{}",
                               format->at("syntax").as_string(), format->at("definition").as_string());
  }
  add(tool, {std::string(name_space), std::string(tool.at("name").as_string()), true}, description,
      R"({"type":"object","properties":{"input":{"type":"string"}},"required":["input"]})");
}

void ToolSet::add(const Json& tool, ToolAlias alias, std::optional<std::string_view> description,
                  std::string_view schema) {
  check_count(++listed_, "tools");
  if (alias.name.empty()) throw tool.at("name").invalid("must not be empty");
  // Of two tools with one name the first stands, so adding a tool renames none.
  const auto [plain, is_new] = plain_names_.try_emplace({alias.name_space, alias.name}, alias.name);
  if (!is_new) return;
  std::string& name = plain->second;
  if (aliases_.contains(name))
    name = fmt::format("{}__{}", alias.name_space.empty() ? "functions" : alias.name_space, alias.name);
  if (!aliases_.try_emplace(name, std::move(alias)).second)
    throw tool.invalid(fmt::format("would be offered as {}, which another tool is", in_quotes(name)));

  JsonWriter json;
  json.object([&] {
    json.field("type", "function");
    json.key("function").object([&] {
      json.field("name", name);
      if (description) json.field("description", *description);
      if (!schema.empty()) json.key("parameters").raw(schema);
      if (flag_at(tool, "strict")) json.field("strict", true);
    });
  });
  functions_.append(functions_.empty() ? "" : ",").append(json.text());
}

std::string ToolSet::plain_name(std::string_view name_space, std::string_view name) const {
  const auto found = plain_names_.find({std::string(name_space), std::string(name)});
  return found == plain_names_.end() ? std::string(name) : found->second;
}

ToolChoice ToolSet::force(const Json& name, std::string_view name_space) const {
  std::string plain = plain_name(name_space, name.as_string());
  if (!aliases_.contains(plain))
    throw name.invalid(fmt::format("is {}, which is not among the tools", in_quotes(name.as_string())));
  return {ToolChoice::Mode::required, std::move(plain)};
}

std::string wrap_custom_input(std::string_view input) {
  JsonWriter json;
  json.object([&] { json.field("input", input); });
  return json.take();
}

std::string unwrap_custom_input(const std::string& arguments) {
  try {
    const JsonDocument document(arguments);
    return std::string(document.root().at("input").as_string());
  } catch (const Error&) {
    return arguments;  // The tool will say what is wrong with it, and the model can try again.
  }
}

}  // namespace reprise
