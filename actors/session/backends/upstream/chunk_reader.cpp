#include "actors/session/backends/upstream/chunk_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "schema/limits.hpp"
#include "schema/util/json_strings.hpp"
#include "schema/util/server_events.hpp"

namespace reprise {
namespace {

/// The first of these members that is a string with something in it, or empty.
std::string_view first_text(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (const std::string_view text = string_or_empty(object, key); !text.empty()) return text;
  }
  return {};
}

void give_piece(uint32_t choice, std::optional<ToolCallDelta> piece, std::vector<Delta>& deltas) {
  if (!piece) return;
  if (deltas.empty() || deltas.back().choice != choice) deltas.push_back({.choice = choice});
  deltas.back().tool_calls.push_back(*std::move(piece));
}

/// Empties `waiting`. It joins the last delta if that keeps the order of reasoning, text and calls.
void give_text(uint32_t choice, Delta& waiting, std::vector<Delta>& deltas) {
  if (waiting.reasoning.empty() && waiting.text.empty()) return;
  if (deltas.empty() || deltas.back().choice != choice || !deltas.back().tool_calls.empty() ||
      (!waiting.reasoning.empty() && !deltas.back().text.empty()))
    deltas.push_back({.choice = choice});
  deltas.back().reasoning += std::exchange(waiting.reasoning, {});
  deltas.back().text += std::exchange(waiting.text, {});
}

}  // namespace

ChunkReader::ChunkReader(uint32_t choices) : choices_(choices) {
  for (uint32_t index = 0; Choice& choice : choices_) choice.index = index++;
}

std::vector<Delta> ChunkReader::read(std::string_view events) {
  std::vector<Delta> deltas;
  for (const std::string_view event : server_events(events)) {
    const std::string data = data_of(event);
    if (data.empty()) continue;
    const JsonDocument chunk(data, "the engine's stream");
    if (const auto choices = chunk.root().find("choices")) {
      for (const Json& choice : choices->items()) read_choice(choice, deltas);
    }
  }
  if (held_bytes_ >= limits::http_uncounted_bytes)
    deltas.push_back({.held_bytes = static_cast<uint32_t>(std::exchange(held_bytes_, 0))});
  return deltas;
}

void ChunkReader::count(size_t bytes) {
  ++chunks_;
  reply_bytes_ += bytes;
  if (reply_bytes_ > limits::reply_bytes)
    throw Error::invalid(
        fmt::format("the engine's reply is over the limit of {} MiB", limits::reply_bytes >> 20));
}

void ChunkReader::read_choice(const Json& choice, std::vector<Delta>& deltas) {
  const auto given = choice.find("index");
  const uint32_t index = given ? given->as_uint32(0, static_cast<uint32_t>(choices_.size() - 1)) : 0;
  Choice& state = choices_[index];
  if (const auto reason = first_text(choice, {"finish_reason"});
      !reason.empty() && state.finish_reason != "length")
    state.finish_reason = reason;
  if (const auto stop = first_text(choice, {"stop_reason", "matched_stop"}); !stop.empty())
    state.stop_string = stop;

  const Json content = choice.find("delta").value_or(choice);
  read_text(content, state);
  pass_on(state, deltas);
  if (const auto pieces = content.find("tool_calls")) {
    for (const Json& piece : pieces->items()) read_call(piece, state);
  }
  if (const auto piece = content.find("function_call")) read_call(*piece, state);
  pass_on(state, deltas);
}

void ChunkReader::read_text(const Json& content, Choice& choice) {
  if (const auto parts = content.find("content"); parts && parts->is(Json::Type::array)) {
    for (const Json& part : parts->items()) read_text(part, choice);
  }
  const std::string_view reasoning = first_text(content, {"reasoning_content", "reasoning", "thinking"});
  const std::string_view text = first_text(content, {"content", "text", "refusal"});
  if (reasoning.empty() && text.empty()) return;
  count(reasoning.size() + text.size());
  choice.waiting.reasoning += reasoning;
  choice.waiting.text += text;
  if (choice.current_call == choice.calls.size()) return;
  held_bytes_ += reasoning.size() + text.size();
  if (choice.calls.back().is_closed() && text.find_first_not_of(json_white_space) != text.npos)
    choice.has_text_after_call = true;
}

/// A closed call's last piece waits until a later call, or more than white space, shows that it was not cut.
void ChunkReader::pass_on(Choice& choice, std::vector<Delta>& deltas) {
  uint32_t& current = choice.current_call;
  for (; current < choice.calls.size() && choice.calls[current].is_closed(); ++current) {
    if (current + 1 == choice.calls.size() && !choice.has_text_after_call) break;
    give_piece(choice.index, choice.calls[current].take_rest(current), deltas);
    give_text(choice.index, choice.waiting, deltas);
  }
  if (current == choice.calls.size()) return give_text(choice.index, choice.waiting, deltas);
  give_piece(choice.index, choice.calls[current].take_so_far(current), deltas);
}

void ChunkReader::read_call(const Json& piece, Choice& choice) {
  const Json function = piece.find("function").value_or(piece);
  const std::string_view id = first_text(piece, {"id"});
  const std::string_view name = first_text(function, {"name"});
  const auto index = piece.find("index");
  const auto [place, is_new] =
      choice.call_by_index.try_emplace(index ? index->as_int() : -1, choice.calls.size());
  // Some servers give all calls one index, or none. A name then begins a new call, unless it repeats the open
  // call's.
  if (!is_new && !name.empty()) {
    const EngineCall& last = choice.calls[place->second];
    const bool has_other_id = !id.empty() && !last.id().empty() && id != last.id();
    if (!last.name().empty() && (has_other_id || (id.empty() && !index))) place->second = choice.calls.size();
  }
  size_t bytes = 0;
  if (place->second == choice.calls.size()) {
    choice.calls.emplace_back();
    choice.has_text_after_call = false;
    bytes += 2 * sizeof(EngineCall);
  }

  const auto arguments = function.find("arguments");
  const std::string more = arguments && arguments->is(Json::Type::object)
                               ? arguments->dump()
                               : std::string(first_text(function, {"arguments"}));
  choice.calls[place->second].add(id, name, more);
  bytes += id.size() + name.size() + more.size();
  held_bytes_ += bytes;
  count(bytes);
}

Finish ChunkReader::finish_of(const Choice& choice, bool is_at_a_limit) {
  static const std::set<std::string_view> natural_ends{"stop",      "tool_calls",    "function_call", "eos",
                                                       "eos_token", "stop_sequence", "end_turn"};
  if (choice.finish_reason == "content_filter") return Finish::filtered;
  // Besides `length`, this covers vLLM's `repetition` and a missing reason.
  if (!natural_ends.contains(choice.finish_reason)) return Finish::length;
  if (choice.calls.empty()) return Finish::stop;
  // Engines report `tool_calls` even if the reply was cut inside a call, and some close the call's JSON.
  return is_at_a_limit || choice.calls.back().is_open() ? Finish::length : Finish::tool_calls;
}

std::vector<Delta> ChunkReader::finish(uint32_t max_tokens, const UpstreamResult& result) {
  // Engines stop a few tokens short of their context.
  constexpr uint32_t reserved_tokens = 4;
  const size_t reply_tokens = result.usage.completion_tokens / choices_.size();
  const bool is_context_full =
      reply_tokens > 0 && reply_tokens < max_tokens && result.context_tokens > 0 &&
      result.usage.prompt_tokens + reply_tokens + reserved_tokens >= result.context_tokens;

  std::vector<Delta> deltas;
  for (Choice& choice : choices_) {
    const Finish finish = finish_of(choice, is_context_full || reply_tokens >= max_tokens);
    for (uint32_t index = 0; EngineCall& call : choice.calls) {
      const bool was_cut = is_cut(finish) && &call == &choice.calls.back() && index >= choice.current_call;
      give_piece(choice.index, was_cut ? call.take_rest_unclosed(index) : call.take_rest(index), deltas);
      ++index;
    }
    give_text(choice.index, choice.waiting, deltas);
    if (deltas.empty() || deltas.back().choice != choice.index) deltas.push_back({.choice = choice.index});
    Delta& last = deltas.back();
    last.finish = finish;
    last.is_context_full = finish == Finish::length && is_context_full;
    if (finish == Finish::stop) last.stop_string = std::move(choice.stop_string);
  }
  return deltas;
}

}  // namespace reprise
