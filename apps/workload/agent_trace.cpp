#include "apps/workload/agent_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "apps/workload/piece_names.hpp"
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

/// One file, whose ids are its own and its sub-agents'.
class Conversation {
 public:
  Conversation(Workload& workload, std::vector<Piece> opening)
      : workload_(workload), opening_(std::move(opening)) {}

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
    // Only the first prompt says which ids are the opening's.
    turn.prompt = names_.resolve(workload_.prompts, ids, std::exchange(opening_, {}));
    turn.prompt_tokens = entry.at("in").as_uint32(1, limits::model_context_tokens);
    turn.reply_tokens = std::max(entry.at("out").as_uint32(0, limits::model_context_tokens), 1U);
    turn.ends_task = !has(entry, "stop", "tool_use");
    const uint32_t pieces = workload_.prompts.length(turn.prompt);
    if ((pieces - 1.0) * workload_.piece_tokens >= turn.prompt_tokens)
      throw ids.invalid(fmt::format("has {} blocks, too many for {} tokens", pieces, turn.prompt_tokens));
    has_calls_ = true;
  }

  Workload& workload_;
  std::vector<Piece> opening_;
  PieceNames names_;
  bool has_calls_ = false;
};

}  // namespace

void AgentTrace::add_file(const std::string& name, std::string_view text) {
  const JsonDocument document(text, name);
  const Json root = document.root();
  const Json block_size = root.at("block_size");
  const uint32_t piece_tokens = block_size.as_uint32(1, limits::model_context_tokens);
  if (!empty() && piece_tokens != workload_.piece_tokens)
    throw block_size.invalid(fmt::format("must be {}, as in the files before it", workload_.piece_tokens));
  workload_.piece_tokens = piece_tokens;

  uint32_t opening_tokens = 0;
  for (const char* key : {"tool_tokens", "system_tokens"}) {
    if (const auto tokens = root.find(key))
      opening_tokens += tokens->as_uint32(0, limits::model_context_tokens);
  }
  // A file cannot name more pieces than it has bytes, whatever it claims.
  const size_t opening_pieces = std::min<size_t>(opening_tokens / piece_tokens, text.size());
  while (opening_.size() < opening_pieces)
    opening_.push_back(workload_.prompts.add(opening_.empty() ? Piece::none : opening_.back(), true));

  Conversation conversation(workload_,
                            opening_ | std::views::take(opening_pieces) | std::ranges::to<std::vector>());
  Script script = conversation.read_script(root.at("requests"));
  if (conversation.has_calls()) scripts_.emplace(name, std::move(script));
}

Workload AgentTrace::finish() && {
  for (Script& script : scripts_ | std::views::values) workload_.scripts.push_back(std::move(script));
  return std::move(workload_);
}

}  // namespace reprise::workload
