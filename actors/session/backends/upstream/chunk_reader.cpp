#include "actors/session/backends/upstream/chunk_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "actors/text/json_text.hpp"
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

bool is_an_object(const std::string& text) try {
  return JsonDocument(text).root().is(Json::Type::object);
} catch (const Error&) {
  return false;
}

/// Whether the arguments are a truncated prefix of valid JSON.
bool is_unfinished(std::string_view arguments) {
  arguments.remove_prefix(std::min(arguments.find_first_not_of(json_white_space), arguments.size()));
  JsonScanner scanner;
  return !arguments.empty() && std::ranges::all_of(arguments, [&](char byte) {
    return scanner.push(byte) == JsonScanner::Status::open;
  });
}

/// Makes a truncated call's arguments unparsable again. Some engines close the JSON, and agents run any call
/// that parses, whatever the finish reason.
void reopen(std::string& arguments) {
  if (is_unfinished(arguments)) return;
  arguments.resize(arguments.find_last_not_of("}] \t\r\n") + 1);
  if (arguments.ends_with('"')) arguments.pop_back();
  if (arguments.empty()) arguments = "{";
}

}  // namespace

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
  if (const auto pieces = content.find("tool_calls")) {
    for (const Json& piece : pieces->items()) read_call(piece, state);
  }
  if (const auto piece = content.find("function_call")) read_call(*piece, state);
  read_text(content, index, deltas);
}

void ChunkReader::read_text(const Json& content, uint32_t index, std::vector<Delta>& deltas) {
  if (const auto parts = content.find("content"); parts && parts->is(Json::Type::array)) {
    for (const Json& part : parts->items()) read_text(part, index, deltas);
  }
  const std::string_view reasoning = first_text(content, {"reasoning_content", "reasoning", "thinking"});
  const std::string_view text = first_text(content, {"content", "text", "refusal"});
  if (reasoning.empty() && text.empty()) return;
  count(reasoning.size() + text.size());
  if (deltas.empty() || deltas.back().choice != index || (!reasoning.empty() && !deltas.back().text.empty()))
    deltas.push_back({.choice = index});
  deltas.back().reasoning += reasoning;
  deltas.back().text += text;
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
    const ToolCallDelta& last = choice.calls[place->second];
    const bool has_other_id = !id.empty() && !last.engine_id.empty() && id != last.engine_id;
    if (!last.name.empty() && (has_other_id || (id.empty() && !index))) place->second = choice.calls.size();
  }
  size_t bytes = 0;
  if (place->second == choice.calls.size()) {
    choice.calls.emplace_back();
    bytes += 2 * sizeof(ToolCallDelta);
  }

  ToolCallDelta& call = choice.calls[place->second];
  if (call.engine_id.empty()) call.engine_id = id;
  // A name comes once, with every piece, or in pieces of its own.
  if (call.name.empty() || (call.arguments.empty() && call.name != name)) call.name += name;
  const auto arguments = function.find("arguments");
  const std::string more = arguments && arguments->is(Json::Type::object)
                               ? arguments->dump()
                               : std::string(first_text(function, {"arguments"}));
  call.arguments += more;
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
  return is_at_a_limit || is_unfinished(choice.calls.back().arguments) ? Finish::length : Finish::tool_calls;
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
    Delta& last = deltas.emplace_back(Delta{.choice = static_cast<uint32_t>(deltas.size()),
                                            .finish = finish,
                                            .is_context_full = finish == Finish::length && is_context_full});
    if (finish == Finish::stop) last.stop_string = std::move(choice.stop_string);
    for (ToolCallDelta& call : choice.calls) {
      const bool was_cut = is_cut(finish) && &call == &choice.calls.back();
      if (was_cut) reopen(call.arguments);
      if (call.arguments.empty()) call.arguments = "{}";
      if (!was_cut && (call.name.empty() || !is_an_object(call.arguments))) {
        throw Error::invalid(
            fmt::format("the model's call of {} has no name, or its arguments are not a JSON object",
                        in_quotes(call.name)));
      }
      call.index = static_cast<uint32_t>(last.tool_calls.size());
      if (!call.name.empty()) last.tool_calls.push_back(std::move(call));
    }
  }
  return deltas;
}

}  // namespace reprise
