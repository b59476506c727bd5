#include "apps/gateway/api/hints.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>

#include "actors/tenants/tenant.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// An empty one compares less than any other, so `std::max` gives the longest.
using Retention = std::optional<std::chrono::seconds>;

std::optional<CallClass> class_in_header(const HttpRequest& request) {
  constexpr std::string_view header = "x-reprise-class";
  const std::string_view name = request.header(header);
  if (name.empty() || class_named(name)) return class_named(name);
  throw Error::invalid(
      fmt::format("{} must be interactive, agent or batch, not {}", header, in_quotes(name)));
}

/// An llm-d objective sets the class if it has a class's name.
std::optional<CallClass> class_of_objective(const HttpRequest& request) {
  const std::string_view objective = request.header("x-llm-d-inference-objective");
  return class_named(objective.empty() ? request.header("x-gateway-inference-objective") : objective);
}

std::optional<CallClass> class_in_body(const Json& body) {
  static const std::map<std::string_view, std::optional<CallClass>> tiers{
      {"auto", std::nullopt},           {"default", std::nullopt},
      {"scale", std::nullopt},          {"standard_only", std::nullopt},
      {"flex", CallClass::batch},       {"priority", CallClass::interactive},
      {"fast", CallClass::interactive}, {"ultrafast", CallClass::interactive}};
  const auto tier = body.find("service_tier");
  if (!tier) return std::nullopt;
  if (const auto found = tiers.find(tier->as_string()); found != tiers.end()) return found->second;
  throw tier->invalid(fmt::format("must be one of {}, not {}", fmt::join(tiers | std::views::keys, ", "),
                                  in_quotes(tier->as_string())));
}

/// Skips system messages, since agents put reminders after a tool result.
bool follows_tool_result(const Prompt& prompt) {
  const auto* chat = std::get_if<Chat>(&prompt);
  if (chat == nullptr) return false;
  for (const ChatMessage& message : chat->messages | std::views::reverse) {
    if (message.role != Role::system) return message.role == Role::tool;
  }
  return false;
}

/// Parses a count of `unit`s, capped at the maximum retention. Empty unless `digits` is a whole number.
Retention count_of(std::string_view digits, std::chrono::seconds unit) {
  uint32_t count = 0;
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), count);
  if (digits.empty() || end != digits.end()) return std::nullopt;
  if (failure == std::errc::result_out_of_range) return limits::longest_retention;
  return std::min<std::chrono::seconds>(count * unit, limits::longest_retention);
}

Retention retention_in_header(const HttpRequest& request) {
  constexpr std::string_view header = "x-reprise-retention";
  const std::string_view digits = request.header(header);
  if (digits.empty()) return std::nullopt;
  if (const Retention retention = count_of(digits, std::chrono::seconds(1))) return retention;
  throw Error::invalid(
      fmt::format("{} must be a whole number of seconds, not {}", header, in_quotes(digits)));
}

Retention parse_ttl(const Json& ttl) {
  using namespace std::chrono_literals;
  static const std::map<char, std::chrono::seconds> units{{'s', 1s}, {'m', 1min}, {'h', 1h}};
  const std::string_view text = ttl.as_string();
  if (const auto unit = text.empty() ? units.end() : units.find(text.back()); unit != units.end()) {
    if (const Retention retention = count_of(text.substr(0, text.size() - 1), unit->second)) return retention;
  }
  throw ttl.invalid(fmt::format(R"(must be a time such as "5m" or "1h", not {})", in_quotes(text)));
}

Retention cache_control_of(const Json& holder) {
  constexpr std::chrono::minutes default_ttl{5};
  const auto control = holder.is(Json::Type::object) ? holder.find("cache_control") : std::nullopt;
  if (!control) return std::nullopt;
  if (const Json type = control->at("type"); type.as_string() != "ephemeral")
    throw type.invalid(fmt::format(R"(must be "ephemeral", not {})", in_quotes(type.as_string())));
  const auto ttl = control->find("ttl");
  return ttl ? parse_ttl(*ttl) : default_ttl;
}

/// Empty if `holder` has no such array. The API's reader reports that, if it is an error.
std::vector<Json> items_if_array(const Json& holder, std::string_view key) {
  const auto list = holder.is(Json::Type::object) ? holder.find(key) : std::nullopt;
  return list && list->is(Json::Type::array) ? list->items() : std::vector<Json>();
}

Retention prompt_cache_retention(const Json& body) {
  const auto policy = body.find("prompt_cache_retention");
  if (!policy) return std::nullopt;
  const std::string_view name = policy->as_string();
  if (name == "24h") return parse_ttl(*policy);
  if (name == "in_memory" || name == "in-memory") return std::nullopt;
  throw policy->invalid(fmt::format(R"(must be "in_memory" or "24h", not {})", in_quotes(name)));
}

/// A call has one retention, so of several hints the longest counts.
Retention retention_in_body(const Json& body) {
  Retention longest = std::max(prompt_cache_retention(body), cache_control_of(body));
  if (const auto options = body.find("prompt_cache_options")) {
    if (const auto ttl = options->find("ttl")) longest = std::max(longest, parse_ttl(*ttl));
  }
  for (const char* key : {"tools", "system"}) {
    for (const Json& item : items_if_array(body, key)) longest = std::max(longest, cache_control_of(item));
  }
  for (const Json& message : items_if_array(body, "messages")) {
    longest = std::max(longest, cache_control_of(message));
    for (const Json& part : items_if_array(message, "content"))
      longest = std::max(longest, cache_control_of(part));
  }
  return longest;
}

}  // namespace

Hints::Hints(const HttpRequest& request, const Json& body)
    : call_class_(class_in_body(body)), retention_(retention_in_body(body)) {
  if (const auto call_class = class_of_objective(request)) call_class_ = call_class;
  if (const auto call_class = class_in_header(request)) call_class_ = call_class;
  if (const auto retention = retention_in_header(request)) retention_ = retention;
}

void Hints::apply(Call& call, bool is_sub_agent) const {
  const CallClass inferred =
      is_sub_agent || follows_tool_result(call.prompt) ? CallClass::agent : CallClass::interactive;
  call.flow.call_class = call_class_.value_or(inferred);
  call.class_is_inferred = !call_class_ && inferred == CallClass::interactive;
  call.retention = retention_;
}

}  // namespace reprise
