#include "apps/workload/chat_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "actors/tenants/tenant.hpp"
#include "schema/limits.hpp"

namespace reprise::workload {

void ChatTrace::add_file(const std::string& name, std::string_view text) {
  for (size_t number = 1; const auto part : std::views::split(text, '\n')) {
    const std::string_view line(part);
    if (line.find_first_not_of(" \t\r") != std::string_view::npos)
      calls_.push_back(read_line(JsonDocument(line, fmt::format("{}:{}", name, number)).root()));
    ++number;
  }
}

ChatTrace::Line ChatTrace::read_line(const Json& line) {
  const Seconds at(line.at("timestamp").as_number(0, 1000 * limits::trace_seconds) / 1000);
  // These are Unix times from 2017 to 2039. Read as milliseconds, they would mean a trace that starts in its
  // third week.
  if (const double number = line.at("timestamp").as_number(); empty() && number >= 1.5e9 && number < 2.2e9) {
    throw line.at("timestamp")
        .invalid(
            "looks like seconds since 1970, and must be in milliseconds; multiply each by 1,000, or if they "
            "are milliseconds, subtract the first");
  }
  const Json ids = line.at("hash_ids");
  if (const auto size = line.find("block_size")) {
    const uint32_t tokens = size->as_uint32(1, limits::model_context_tokens);
    if (!empty() && tokens != workload_.segment_tokens)
      throw size->invalid(fmt::format("must be {}, as in the lines before it", workload_.segment_tokens));
    workload_.segment_tokens = tokens;
  }
  const auto named = line.find("class");
  const std::optional<CallClass> call_class =
      named ? class_named(named->as_string()) : CallClass::interactive;
  if (!call_class) throw named->invalid("must be interactive, agent or batch");
  Turn turn{.prompt = resolver_.resolve(workload_.prompts, ids),
            .prompt_tokens = line.at("input_length").as_uint32(1, limits::model_context_tokens),
            .reply_tokens = std::max(line.at("output_length").as_uint32(0, limits::model_context_tokens), 1U),
            .call_class = call_class};
  const uint32_t segments = workload_.prompts.length(turn.prompt);
  if ((segments - 1.0) * workload_.segment_tokens >= turn.prompt_tokens) {
    throw ids.invalid(fmt::format("has {} blocks of {} tokens, too many for an input_length of {}", segments,
                                  workload_.segment_tokens, turn.prompt_tokens));
  }
  return {at, std::move(turn)};
}

Workload ChatTrace::finish() && {
  std::ranges::stable_sort(calls_, {}, &Line::at);
  PromptTree& tree = workload_.prompts;
  // For each segment: the conversation that sent it first, and the one whose latest prompt has it as its last
  // full segment.
  std::unordered_map<Segment, size_t> first_sender;
  std::unordered_map<Segment, size_t> continued_by;
  std::vector<Seconds> last_call_at;
  for (Line& call : calls_) {
    // A match of one segment is only a shared system prompt.
    Segment known = call.turn.prompt;
    while (tree.length(known) > 1 && !continued_by.contains(known)) known = tree.parent(known);
    const size_t script = tree.length(known) > 1 ? continued_by.extract(known).mapped() : last_call_at.size();
    const Seconds at = call.at - calls_.front().at;
    if (script == last_call_at.size()) {
      workload_.scripts.push_back({.start = at});
      last_call_at.push_back(at);
    }

    for (Segment segment = call.turn.prompt; !tree.is_shared(segment); segment = tree.parent(segment)) {
      if (first_sender.try_emplace(segment, script).first->second != script) tree.mark_shared(segment);
    }
    const bool ends_in_part =
        tree.length(call.turn.prompt) * workload_.segment_tokens > call.turn.prompt_tokens;
    continued_by[ends_in_part ? tree.parent(call.turn.prompt) : call.turn.prompt] = script;
    call.turn.pause = at - std::exchange(last_call_at[script], at);
    workload_.scripts[script].turns.push_back(std::move(call.turn));
  }
  return std::move(workload_);
}

}  // namespace reprise::workload
