#include "apps/workload/agent_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "apps/workload/hash_id_resolver.hpp"
#include "schema/limits.hpp"

namespace reprise::workload {
namespace {

double seconds_in(const Json& entry, std::string_view key) {
  const std::optional<Json> value = entry.find(key);
  return value ? value->as_number(-limits::trace_seconds, limits::trace_seconds) : 0;
}

bool has(const Json& entry, std::string_view key, std::string_view text) {
  const std::optional<Json> value = entry.find(key);
  return value && value->as_string() == text;
}

/// Reads one file's conversation and its sub-agents. Their hash ids mean nothing in another file.
class ConversationReader {
 public:
  ConversationReader(Workload& workload, std::vector<Segment> system_prompt)
      : workload_(workload), system_prompt_(std::move(system_prompt)) {}

  Script read_script(const Json& requests) {
    Script script;
    Turn turn;
    double replied_at_s = 0;
    double free_at_s = 0;
    for (const Json& entry : requests.items()) {
      const double at_s = seconds_in(entry, "t");
      if (has(entry, "type", "subagent")) {
        turn.sub_agents.push_back(read_script(entry.at("requests")));
        turn.sub_agents.back().start = Seconds(std::max(at_s - replied_at_s, 0.0));
        free_at_s = std::max(free_at_s, at_s + seconds_in(entry, "duration_ms") / 1000);
        continue;
      }
      // After sub-agents, `think_time` includes theirs.
      const bool is_given = turn.sub_agents.empty() && entry.find("think_time");
      turn.pause = Seconds(std::max(is_given ? seconds_in(entry, "think_time") : at_s - free_at_s, 0.0));
      read_call(entry, turn);
      script.turns.push_back(std::exchange(turn, {}));
      replied_at_s = free_at_s = at_s + seconds_in(entry, "api_time");
    }
    if (!turn.sub_agents.empty()) script.turns.push_back(std::move(turn));
    return script;
  }

  bool has_calls() const { return has_calls_; }

 private:
  void read_call(const Json& entry, Turn& turn) {
    const Json ids = entry.at("hash_ids");
    // Only the first prompt says which ids are the system prompt's.
    turn.prompt = resolver_.resolve(workload_.prompts, ids, std::exchange(system_prompt_, {}));
    turn.prompt_tokens = entry.at("in").as_uint32(1, limits::model_context_tokens);
    turn.reply_tokens = std::max(entry.at("out").as_uint32(0, limits::model_context_tokens), 1U);
    turn.ends_task = !has(entry, "stop", "tool_use");
    const uint32_t segments = workload_.prompts.length(turn.prompt);
    if ((segments - 1.0) * workload_.segment_tokens >= turn.prompt_tokens)
      throw ids.invalid(fmt::format("has {} blocks, too many for {} tokens", segments, turn.prompt_tokens));
    has_calls_ = true;
  }

  Workload& workload_;
  std::vector<Segment> system_prompt_;
  HashIdResolver resolver_;
  bool has_calls_ = false;
};

}  // namespace

void AgentTrace::add_file(const std::string& name, std::string_view text) {
  const JsonDocument document(text, name);
  const Json root = document.root();
  const Json block_size = root.at("block_size");
  const uint32_t segment_tokens = block_size.as_uint32(1, limits::model_context_tokens);
  if (!empty() && segment_tokens != workload_.segment_tokens)
    throw block_size.invalid(fmt::format("must be {}, as in the files before it", workload_.segment_tokens));
  workload_.segment_tokens = segment_tokens;

  uint32_t system_prompt_tokens = 0;
  for (const char* key : {"tool_tokens", "system_tokens"}) {
    if (const auto tokens = root.find(key))
      system_prompt_tokens += tokens->as_uint32(0, limits::model_context_tokens);
  }
  // A file cannot name more segments than it has bytes, whatever it claims.
  const size_t system_prompt_segments = std::min<size_t>(system_prompt_tokens / segment_tokens, text.size());
  while (system_prompt_.size() < system_prompt_segments)
    system_prompt_.push_back(
        workload_.prompts.add(system_prompt_.empty() ? Segment::none : system_prompt_.back(), true));

  ConversationReader reader(
      workload_, system_prompt_ | std::views::take(system_prompt_segments) | std::ranges::to<std::vector>());
  Script script = reader.read_script(root.at("requests"));
  if (reader.has_calls()) scripts_.emplace(name, std::move(script));
}

Workload AgentTrace::finish() && {
  for (Script& script : scripts_ | std::views::values) workload_.scripts.push_back(std::move(script));
  return std::move(workload_);
}

}  // namespace reprise::workload
