#include "apps/gateway/api/tool_set.hpp"

#include <fmt/format.h>

#include <ranges>

#include "apps/gateway/api/request_fields.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

TextGrammar read_input_grammar(const Json& grammar) {
  const Json syntax = grammar.at("syntax");
  if (syntax.as_string() != "lark" && syntax.as_string() != "regex")
    throw syntax.invalid(fmt::format("must be lark or regex, not {}", in_quotes(syntax.as_string())));
  return {syntax.as_string() == "lark" ? TextGrammar::Syntax::lark : TextGrammar::Syntax::regex,
          std::string(grammar.at("definition").as_string())};
}

}  // namespace

void ToolSet::add_function(const Json& tool, std::string_view schema_key, std::string_view name_space) {
  const auto schema = tool.find(schema_key);
  if (schema && !schema->is(Json::Type::object)) throw schema->wrong_type("an object");
  add(tool, {std::string(name_space), std::string(tool.at("name").as_string())},
      tool.find("description").transform(&Json::as_string), schema ? schema->dump() : "");
}

void ToolSet::add_custom(const Json& tool, std::string_view name_space) {
  std::string description = text_at(tool, "description");
  std::optional<TextGrammar> input;
  if (const auto format = tool.find("format"); format && view_at(*format, "type") == "grammar") {
    const Json grammar = format->find("grammar").value_or(*format);  // Chat Completions has one more level.
    input = read_input_grammar(grammar);
    description += fmt::format("\nThe input must match this {} grammar:\n{}",
                               grammar.at("syntax").as_string(), input->definition);
  }
  add(tool, {std::string(name_space), std::string(tool.at("name").as_string()), true}, description,
      R"({"type":"object","properties":{"input":{"type":"string"}},"required":["input"]})", std::move(input));
}

void ToolSet::add_client_tool(const Json& tool, const ClientTool& definition) {
  const bool has_own_items = !definition.arguments_key.empty();
  const auto schema = tool.find("parameters");
  add(tool,
      has_own_items
          ? ToolAlias{std::string(built_in_name_space), std::string(definition.type), false, &definition}
          : ToolAlias{.name = std::string(tool.at("name").as_string())},
      tool.find("description").transform(&Json::as_string).value_or(definition.description),
      schema ? schema->dump() : definition.schema);
}

void ToolSet::add(const Json& tool, ToolAlias alias, std::optional<std::string_view> description,
                  std::string_view schema, std::optional<TextGrammar> input) {
  count_steps(1);
  if (alias.name.empty()) throw tool.at("name").invalid("must not be empty");
  // When two tools have one name the first keeps it, so adding a tool renames no earlier one.
  const auto [entry, is_new] =
      entries_.try_emplace({alias.name_space, alias.name}, alias.name, functions_.size());
  auto& [name, place] = entry->second;
  if (is_new) {
    if (aliases_.contains(name))
      name = fmt::format("{}__{}", alias.name_space.empty() ? "functions" : alias.name_space, alias.name);
    if (aliases_.contains(name))
      throw tool.invalid(fmt::format("would be offered as {}, which another tool is", in_quotes(name)));
    functions_.emplace_back();
  } else if (functions_[place].is_offered) {
    return;
  }
  aliases_.insert_or_assign(name, std::move(alias));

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
  functions_[place] = {json.take()};
  if (input) functions_[place].grammar = {name, *std::move(input)};
}

void ToolSet::count_steps(size_t steps) {
  check_count(steps_ += steps, "tools");
}

void ToolSet::retain(const std::function<bool(const ToolAlias&)>& should_keep) {
  count_steps(entries_.size() / 64);
  for (const auto& [name, place] : entries_ | std::views::values)
    functions_[place].is_offered &= should_keep(aliases_.at(name));
}

void ToolSet::set_offered(std::string_view name_space, std::string_view name, bool is_offered) {
  const auto found = entries_.find({std::string(name_space), std::string(name)});
  if (found != entries_.end()) functions_[found->second.second].is_offered = is_offered;
}

void ToolSet::set_name_space_offered(std::string_view name_space, bool is_offered) {
  count_steps(entries_.size() / 64);
  for (const auto& [key, entry] : entries_) {
    if (key.first == name_space) functions_[entry.second].is_offered = is_offered;
  }
}

std::string ToolSet::plain_name(std::string_view name_space, std::string_view name) const {
  const auto found = entries_.find({std::string(name_space), std::string(name)});
  return found == entries_.end() ? std::string(name) : found->second.first;
}

ToolChoice ToolSet::force(const Json& name, std::string_view name_space) const {
  const auto alias = aliases_.find(plain_name(name_space, name.as_string()));
  if (alias == aliases_.end() ||
      !functions_[entries_.at({alias->second.name_space, alias->second.name}).second].is_offered)
    throw name.invalid(fmt::format("is {}, which is not among the tools that the model is offered",
                                   in_quotes(name.as_string())));
  return {ToolChoice::Mode::required, alias->first};
}

std::string ToolSet::json() const {
  std::string list;
  for (const Function& function : functions_) {
    if (function.is_offered) list.append(list.empty() ? "[" : ",").append(function.json);
  }
  return list.empty() ? list : list + "]";
}

std::vector<ToolGrammar> ToolSet::grammars() const {
  std::vector<ToolGrammar> offered;
  for (const Function& function : functions_) {
    if (function.is_offered && function.grammar) offered.push_back(*function.grammar);
  }
  return offered;
}

bool is_custom_tool(const ToolAliases& tools, std::string_view plain_name) {
  const auto tool = tools.find(plain_name);
  return tool != tools.end() && tool->second.is_custom;
}

}  // namespace reprise
