#include "apps/gateway/api/request_fields.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "schema/limits.hpp"
#include "schema/util/strings.hpp"

namespace reprise {

std::string_view view_at(const Json& object, std::string_view key) {
  const auto text = object.find(key);
  return text ? text->as_string() : std::string_view();
}

std::string text_at(const Json& object, std::string_view key) {
  return std::string(view_at(object, key));
}

bool flag_at(const Json& object, std::string_view key) {
  const auto flag = object.find(key);
  return flag && flag->as_bool();
}

std::vector<Json> items_at(const Json& object, std::string_view key) {
  const auto list = object.find(key);
  return list ? list->items() : std::vector<Json>();
}

std::string read_user(const Json& body) {
  const std::string_view user = view_at(body, "user");
  return std::string(user.empty() ? view_at(body, "safety_identifier") : user);
}

Role read_role(const Json& role) {
  static const std::map<std::string_view, Role> roles{{"system", Role::system},
                                                      {"developer", Role::system},
                                                      {"user", Role::user},
                                                      {"assistant", Role::assistant},
                                                      {"tool", Role::tool}};
  const auto found = roles.find(role.as_string());
  if (found != roles.end()) return found->second;
  throw role.invalid(
      fmt::format("must be system, developer, user, assistant or tool, not {}", in_quotes(role.as_string())));
}

std::string read_arguments(const std::optional<Json>& arguments) {
  if (!arguments) return {};
  return arguments->is(Json::Type::object) ? arguments->dump() : std::string(arguments->as_string());
}

std::vector<std::string> read_stops(const std::optional<Json>& stops) {
  std::vector<std::string> strings;
  if (!stops) return strings;
  for (const Json& stop : stops->is(Json::Type::array) ? stops->items() : std::vector{*stops}) {
    if (!stop.as_string().empty()) strings.emplace_back(stop.as_string());
  }
  return strings;
}

ToolChoice::Mode read_tool_mode(const Json& mode) {
  const std::string_view name = mode.as_string();
  if (name == "auto") return ToolChoice::Mode::automatic;
  if (name == "none") return ToolChoice::Mode::none;
  if (name == "required") return ToolChoice::Mode::required;
  throw mode.invalid(fmt::format("must be auto, none or required, not {}", in_quotes(name)));
}

std::string read_response_schema(const Json& format) {
  const Json type = format.at("type");
  if (type.as_string() == "text") return {};
  if (type.as_string() == "json_object") return std::string(any_object_schema);
  if (type.as_string() != "json_schema") {
    throw type.invalid(
        fmt::format("must be text, json_object or json_schema, not {}", in_quotes(type.as_string())));
  }
  // Chat Completions has one more level, in which the schema may be left out.
  const auto wrapper = format.find("json_schema");
  if (wrapper && !wrapper->find("schema")) return std::string(any_object_schema);
  const Json schema = wrapper.value_or(format).at("schema");
  if (!schema.is(Json::Type::object)) throw schema.wrong_type("an object");
  return schema.dump();
}

void refuse_repeated_members(const Json& body) {
  std::set<std::string> seen;
  for (const auto& [key, value] : body.members()) {
    std::string name = lower_case(key);
    // Servers written in Go ignore a key's case.
    if (name == "model" && key != name) throw value.invalid("must be spelt model");
    if (!seen.insert(std::move(name)).second) throw value.invalid("is in the request twice");
  }
}

void refuse_unsupported(const Json& body, std::initializer_list<Unsupported> fields) {
  for (const auto& [key, neutral_value] : fields) {
    const auto value = body.find(key);
    if (value && value->dump() != neutral_value) throw value->invalid("is not supported");
  }
}

void check_count(size_t count, std::string_view what) {
  if (count <= limits::chat_messages) return;
  throw Error(Remedy::fix_request,
              fmt::format("prompt is too long: it has over {} {}", limits::chat_messages, what),
              "context_length_exceeded");
}

}  // namespace reprise
