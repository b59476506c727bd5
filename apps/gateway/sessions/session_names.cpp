#include "apps/gateway/sessions/session_names.hpp"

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

/// The string at this path of keys, or empty.
std::string string_at_path(Json value, std::initializer_list<std::string_view> path) {
  for (const std::string_view key : path) {
    const auto member = value.is(Json::Type::object) ? value.find(key) : std::nullopt;
    if (!member) return {};
    value = *member;
  }
  return value.is(Json::Type::string) ? std::string(value.as_string()) : "";
}

/// The string under `key`, if `text` is a JSON object that has one.
std::string string_in_json_text(std::string_view text, std::string_view key) {
  if (!text.starts_with('{')) return {};
  try {
    return string_at_path(JsonDocument(text).root(), {key});
  } catch (const Error&) {
    return {};
  }
}

SessionNames from_reprise(const HttpRequest& request, const Json& /*body*/) {
  return {first_header(request, {"x-reprise-session"}), first_header(request, {"x-reprise-parent-session"})};
}

SessionNames from_dynamo(const HttpRequest& request, const Json& /*body*/) {
  return {first_header(request, {"x-dynamo-session-id"}),
          first_header(request, {"x-dynamo-parent-session-id"})};
}

SessionNames from_claude_code(const HttpRequest& request, const Json& body) {
  constexpr std::string_view marker = "_session_";
  const std::string user = string_at_path(body, {"metadata", "user_id"});
  std::string root = first_header(request, {"x-claude-code-session-id"});
  if (root.empty()) root = string_in_json_text(user, "session_id");
  if (root.empty() && user.starts_with("user_") && user.contains(marker))
    root = user.substr(user.rfind(marker) + marker.size());
  if (root.empty()) return {};

  // Titles and the like belong to the task, but are no part of its conversation.
  if (request.header("x-claude-code-request-class") == "auxiliary") return {.parent = root};
  const std::string agent = first_header(request, {"x-claude-code-agent-id"});
  return agent.empty() ? SessionNames{root} : SessionNames{root + "/" + agent, root};
}

SessionNames from_codex(const HttpRequest& request, const Json& /*body*/) {
  const std::string root = first_header(request, {"session-id", "session_id"});
  const std::string thread = first_header(request, {"thread-id", "thread_id"});
  if (!root.empty() && !thread.empty() && thread != root) return {thread, root};
  // Older versions give each sub-agent a session id of its own.
  std::string parent = first_header(request, {"x-codex-parent-thread-id"});
  if (parent.empty())
    parent = string_in_json_text(request.header("x-codex-turn-metadata"), "parent_thread_id");
  return {thread.empty() ? root : thread, parent};
}

SessionNames from_opencode(const HttpRequest& request, const Json& /*body*/) {
  return {first_header(request, {"x-session-affinity", "x-session-id", "x-opencode-session"}),
          first_header(request, {"x-parent-session-id"})};
}

SessionNames from_body(const HttpRequest& /*request*/, const Json& body) {
  const std::string key = string_at_path(body, {"prompt_cache_key"});
  return {key.empty() ? string_at_path(body, {"litellm_session_id"}) : key};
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

SessionNames SessionNames::read(const HttpRequest& request, const Json& body) {
  SessionNames named;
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

std::string SessionTree::root_of(uint64_t tenant, const SessionNames& session_names) {
  if (session_names.parent.empty()) return session_names.session;
  std::string root = session_names.parent;
  if (const auto parent = by_key_.find({tenant, stable_hash(root)}); parent != by_key_.end()) {
    root = parent->second->root;
    order_.splice(order_.end(), order_, parent->second);
  }
  if (session_names.session.empty()) return root;

  const Key key{tenant, stable_hash(session_names.session)};
  if (const auto known = by_key_.extract(key)) order_.erase(known.mapped());
  by_key_[key] = order_.insert(order_.end(), {key, root});
  if (order_.size() > limits::remembered_sub_agents) {
    by_key_.erase(order_.front().key);
    order_.pop_front();
  }
  return root;
}

}  // namespace reprise
