#include "apps/gateway/sessions/lineage.hpp"

#include <fmt/format.h>

#include <initializer_list>

#include "schema/ids.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

std::string first_header(const HttpRequest& request, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const std::string_view value = request.header(name); !value.empty()) return std::string(value);
  }
  return {};
}

/// The string at the end of a path of members, or empty.
std::string string_below(Json value, std::initializer_list<std::string_view> path) {
  for (const std::string_view key : path) {
    const auto member = value.is(Json::Type::object) ? value.find(key) : std::nullopt;
    if (!member) return {};
    value = *member;
  }
  return value.is(Json::Type::string) ? std::string(value.as_string()) : "";
}

/// The same, in text that may be a JSON object.
std::string string_within(std::string_view text, std::string_view key) {
  if (!text.starts_with('{')) return {};
  try {
    return string_below(JsonDocument(text).root(), {key});
  } catch (const Error&) {
    return {};
  }
}

Lineage from_reprise(const HttpRequest& request, const Json& /*body*/) {
  return {first_header(request, {"x-reprise-session"}), first_header(request, {"x-reprise-parent-session"})};
}

Lineage from_dynamo(const HttpRequest& request, const Json& /*body*/) {
  return {first_header(request, {"x-dynamo-session-id"}),
          first_header(request, {"x-dynamo-parent-session-id"})};
}

Lineage from_claude_code(const HttpRequest& request, const Json& body) {
  constexpr std::string_view marker = "_session_";
  const std::string user = string_below(body, {"metadata", "user_id"});
  std::string root = first_header(request, {"x-claude-code-session-id"});
  if (root.empty()) root = string_within(user, "session_id");
  if (root.empty() && user.starts_with("user_") && user.contains(marker))
    root = user.substr(user.rfind(marker) + marker.size());
  if (root.empty()) return {};

  // Titles and the like belong to the task, but are no part of its conversation.
  if (request.header("x-claude-code-request-class") == "auxiliary") return {.parent = root};
  const std::string agent = first_header(request, {"x-claude-code-agent-id"});
  return agent.empty() ? Lineage{root} : Lineage{root + "/" + agent, root};
}

Lineage from_codex(const HttpRequest& request, const Json& /*body*/) {
  const std::string root = first_header(request, {"session-id", "session_id"});
  const std::string thread = first_header(request, {"thread-id", "thread_id"});
  if (!root.empty() && !thread.empty() && thread != root) return {thread, root};
  // Older versions give each sub-agent a session id of its own.
  std::string parent = first_header(request, {"x-codex-parent-thread-id"});
  if (parent.empty()) parent = string_within(request.header("x-codex-turn-metadata"), "parent_thread_id");
  return {thread.empty() ? root : thread, parent};
}

Lineage from_opencode(const HttpRequest& request, const Json& /*body*/) {
  return {first_header(request, {"x-session-affinity", "x-session-id", "x-opencode-session"}),
          first_header(request, {"x-parent-session-id"})};
}

Lineage from_body(const HttpRequest& /*request*/, const Json& body) {
  const std::string key = string_below(body, {"prompt_cache_key"});
  return {key.empty() ? string_below(body, {"litellm_session_id"}) : key};
}

}  // namespace

std::string bounded_name(std::string_view name) {
  constexpr size_t room_for_hash_bytes = 20;
  constexpr size_t kept_bytes = limits::task_name_bytes - room_for_hash_bytes;
  if (name.size() <= limits::task_name_bytes) return std::string(name);
  size_t end = kept_bytes;
  while (end > 0 && (static_cast<unsigned char>(name[end]) & 0xC0) == 0x80) --end;
  return fmt::format("{}~{:016x}", name.substr(0, end), stable_hash(name));
}

Lineage Lineage::read(const HttpRequest& request, const Json& body) {
  Lineage named;
  for (const auto convention :
       {from_reprise, from_dynamo, from_claude_code, from_codex, from_opencode, from_body}) {
    named = convention(request, body);
    if (!named.session.empty() || !named.parent.empty()) break;
  }
  return {.session = bounded_name(named.session),
          .parent = named.parent == named.session ? "" : bounded_name(named.parent),
          .flow = first_header(request, {"x-llm-d-inference-fairness-id", "x-gateway-inference-fairness-id"}),
          .is_last = request.folded_header("x-dynamo-session-final") == "true"};
}

std::string Ancestry::root_of(uint64_t tenant, const Lineage& lineage) {
  if (lineage.parent.empty()) return lineage.session;
  std::string root = lineage.parent;
  if (const auto parent = by_key_.find({tenant, stable_hash(root)}); parent != by_key_.end()) {
    root = parent->second->root;
    order_.splice(order_.end(), order_, parent->second);
  }
  if (lineage.session.empty()) return root;

  const Key key{tenant, stable_hash(lineage.session)};
  if (const auto known = by_key_.extract(key)) order_.erase(known.mapped());
  by_key_[key] = order_.insert(order_.end(), {key, root});
  if (order_.size() > limits::remembered_sub_agents) {
    by_key_.erase(order_.front().key);
    order_.pop_front();
  }
  return root;
}

}  // namespace reprise
