#include <fmt/format.h>

#include <set>

#include "apps/gateway/api/responses/responses_readers.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

using QualifiedName = std::pair<std::string_view, std::string_view>;

/// Null for a tool that the request expects the server to run.
const ClientTool* client_tool_in(const Json& tool) {
  const std::string_view type = tool.at("type").as_string();
  if (type == "tool_search" && view_at(tool, "execution") != "client") return nullptr;
  const auto environment = type == "shell" ? tool.find("environment") : std::nullopt;
  return environment && view_at(*environment, "type") != "local" ? nullptr : responses_client_tool(type);
}

void add_tool(const Json& tool, std::string_view name_space, ChatBuilder& chat, JsonWriter& offered) {
  const std::string_view type = tool.at("type").as_string();
  if (type == "function") {
    chat.tools.add_function(tool, "parameters", name_space);
  } else if (type == "custom") {
    chat.tools.add_custom(tool, name_space);
  } else if (const ClientTool* definition = client_tool_in(tool)) {
    chat.tools.add_client_tool(tool, *definition);
  } else {
    // Every tool that the server could search for is offered.
    if (type != "tool_search") chat.leave_out_tool(type);
    return;
  }
  offered.raw(tool.dump());
}

void add_namespace(const Json& group, ChatBuilder& chat, JsonWriter& offered) {
  const std::string_view name = group.at("name").as_string();
  if (name.size() > limits::tool_namespace_bytes)
    throw group.at("name").invalid(
        fmt::format("must be at most {} bytes long", limits::tool_namespace_bytes));
  offered.object([&] {
    offered.field("type", "namespace");
    offered.field("name", name);
    offered.field("description", view_at(group, "description"));
    offered.key("tools").array([&] {
      for (const Json& tool : group.at("tools").items()) add_tool(tool, name, chat, offered);
    });
  });
}

/// The tools that a reference stands for. A whole namespace has an empty name.
std::vector<QualifiedName> names_in(const Json& reference) {
  const std::string_view type = reference.at("type").as_string();
  if (responses_client_tool(type) != nullptr) return {{ToolSet::built_in_name_space, type}};
  if (type != "namespace") return {{view_at(reference, "namespace"), view_at(reference, "name")}};
  std::vector<QualifiedName> names;
  for (const Json& tool : items_at(reference, "tools"))
    names.emplace_back(view_at(reference, "name"), view_at(tool, "name"));
  if (names.empty()) names.emplace_back(view_at(reference, "name"), "");
  return names;
}

void set_offered(const Json& reference, bool is_offered, ToolSet& tools) {
  for (const auto& [name_space, name] : names_in(reference)) {
    name.empty() && !name_space.empty() ? tools.set_name_space_offered(name_space, is_offered)
                                        : tools.set_offered(name_space, name, is_offered);
  }
}

}  // namespace

std::string read_responses_tools(const std::vector<Json>& tools, ChatBuilder& chat) {
  JsonWriter offered;
  offered.array([&] {
    for (const Json& tool : tools)
      tool.at("type").as_string() == "namespace" ? add_namespace(tool, chat, offered)
                                                 : add_tool(tool, {}, chat, offered);
  });
  return offered.take();
}

void update_responses_tools(const Json& update, ChatBuilder& chat) {
  if (update.find("replace")) chat.tools.retain([](const ToolAlias& /*tool*/) { return false; });
  for (const Json& reference : items_at(update, "remove")) set_offered(reference, false, chat.tools);
  for (const Json& entry : items_at(update, update.find("replace") ? "replace" : "add")) {
    if (const auto definition = entry.find("definition")) {
      read_responses_tools({*definition}, chat);
    } else {
      set_offered(entry.at("reference"), true, chat.tools);
    }
  }
}

ToolChoice read_responses_choice(const Json& choice, ToolSet& tools) {
  if (choice.is(Json::Type::string)) return {read_tool_mode(choice)};
  const Json type = choice.at("type");
  if (type.as_string() == "function" || type.as_string() == "custom")
    return tools.force(choice.at("name"), view_at(choice, "namespace"));
  if (type.as_string() != "allowed_tools") return tools.force(type, ToolSet::built_in_name_space);

  std::set<QualifiedName> allowed;
  for (const Json& reference : choice.at("tools").items())
    std::ranges::copy(names_in(reference), std::inserter(allowed, allowed.end()));
  tools.retain([&](const ToolAlias& tool) {
    return allowed.contains({tool.name_space, tool.name}) ||
           (!tool.name_space.empty() && allowed.contains({tool.name_space, ""}));
  });
  return {read_tool_mode(choice.at("mode"))};
}

}  // namespace reprise
