#include "actors/upstream/proxy/reply_scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "actors/upstream/proxy/engine_errors.hpp"
#include "schema/limits.hpp"
#include "schema/util/json.hpp"
#include "schema/util/json_strings.hpp"
#include "schema/util/server_events.hpp"

namespace reprise {
namespace {

/// Looks first for the word's letter at `rare`, since JSON is full of some and `memmem` is slow to start.
bool contains_word(std::string_view text, std::string_view word, size_t rare) {
  for (size_t at = text.find(word[rare], rare); at != text.npos; at = text.find(word[rare], at + 1)) {
    if (text.substr(at - rare).starts_with(word)) return true;
  }
  return false;
}

bool needs_parsing(std::string_view events) {
  return contains_word(events, "prompt_tokens\"", 9) || contains_word(events, "error", 1) ||
         contains_word(events, "\"abort\"", 2) || contains_word(events, "[DONE]", 1) ||
         contains_word(events, "NaN happened", 0);
}

std::optional<uint32_t> count_in(const Json& object, const char* holder, const char* key) {
  return object.find(holder)
      .and_then([&](const Json& inner) { return inner.find(key); })
      .transform([](const Json& count) { return count.as_uint32(); });
}

std::optional<EngineUsage> usage_in(const Json& reply) {
  const auto usage = reply.find("usage");
  if (!usage) return std::nullopt;
  EngineUsage counts{count_in(reply, "usage", "prompt_tokens").value_or(0),
                     count_in(reply, "usage", "completion_tokens").value_or(0),
                     count_in(*usage, "completion_tokens_details", "reasoning_tokens")
                         .or_else([&] { return count_in(reply, "usage", "reasoning_tokens"); })
                         .value_or(0),
                     count_in(*usage, "prompt_tokens_details", "cached_tokens").or_else([&] {
                       return count_in(reply, "timings", "cache_n");
                     })};
  if (counts.cached_tokens > counts.prompt_tokens) counts.cached_tokens = counts.prompt_tokens;
  counts.written_tokens =
      count_in(*usage, "prompt_tokens_details", "created_cache_tokens")
          .or_else([&] { return count_in(*usage, "prompt_tokens_details", "cache_write_tokens"); })
          .transform([&](uint32_t tokens) {
            return std::min(tokens, counts.prompt_tokens - counts.cached_tokens.value_or(0));
          });
  return counts;
}

Error bad_reply(std::string_view how) {
  return {ErrorKind::upstream_error, fmt::format("the engine's reply {}", how)};
}

/// Detects an aborted reply. An engine that is put to sleep or loses a request ends it like a normal one, and
/// so does SGLang after a NaN.
bool was_aborted(const Json& reply) {
  const auto choices = reply.find("choices");
  return choices && std::ranges::any_of(choices->items(), [](const Json& choice) {
           const std::string_view reason = string_or_empty(choice, "finish_reason");
           return reason == "abort" || reason == "error" ||
                  string_or_empty(choice, "matched_stop") == "NaN happened";
         });
}

}  // namespace

std::string ReplyScanner::push(HttpProgress&& progress) {
  const bool is_stream = streams_ && progress.status == 200 && progress.is_event_stream;
  std::string events;
  if (is_stream) {
    events = filter_events(take_complete_events(pending_, std::move(progress.body)));
  } else {
    pending_.empty() ? pending_ = std::move(progress.body) : pending_ += progress.body;
  }
  if (has_ended_) return events;
  if (pending_.size() > limits::http_body_bytes) {
    fail(bad_reply(fmt::format("is over {} MiB", limits::http_body_bytes >> 20)));
  } else if (progress.failure) {
    fail(*progress.failure);
  } else if (progress.is_last && !is_stream) {
    read_whole(progress);
  } else if (progress.is_last) {
    has_ended_ = true;
    if (!has_finish_reason_ && !has_done_event_) fail(Error::unavailable("the engine's stream ended early"));
  }
  return events;
}

std::string ReplyScanner::filter_events(std::string events) {
  if (events.empty()) return events;
  has_finish_reason_ = has_finish_reason_ || contains_word(events, R"(finish_reason":")", 5) ||
                       contains_word(events, R"(finish_reason": ")", 5);
  // A comment alone must not pass for a token.
  return needs_parsing(events) || !events.starts_with("data:") ? filter_each_event(events)
                                                               : std::move(events);
}

std::string ReplyScanner::filter_each_event(std::string_view events) {
  std::string kept;
  for (std::string_view event : server_events(events)) {
    if (failure_) break;
    while (event.starts_with('\n')) event.remove_prefix(1);
    if (needs_parsing(event) ? read_event(event) : has_data(event)) kept.append(event).append("\n\n");
  }
  return kept;
}

bool ReplyScanner::read_event(std::string_view event) try {
  if (constexpr std::string_view field = "error:"; event.starts_with(field)) {
    fail(engine_error(200, event.substr(field.size())));
    return false;
  }
  const std::string data = data_of(event);
  if (data.empty()) return false;
  if (data == "[DONE]") {
    has_done_event_ = true;
    return false;
  }
  const JsonDocument document(data);
  const Json chunk = document.root();
  const auto choices = chunk.find("choices");
  const bool has_choices = choices && !choices->items().empty();
  const auto kind = chunk.find("object");
  if (chunk.find("error") || (kind && kind->as_string() == "error")) {
    fail(engine_error(200, data));
    return false;
  }
  if (was_aborted(chunk)) {
    fail(bad_reply("was aborted"));
    return false;
  }
  const std::optional<EngineUsage> usage = usage_in(chunk);
  if (usage) usage_ = *usage;
  if (usage && !has_choices) closing_ = data;
  return has_choices || !usage;
} catch (const Error& error) {
  fail(bad_reply(fmt::format("has a bad event: {}", error.what())));
  return false;
}

void ReplyScanner::read_whole(const HttpProgress& last) try {
  if (last.status != 200) return fail(engine_error(last.status, pending_).with_retry_after(last.retry_after));
  const JsonDocument document(pending_);
  if (document.root().find("error")) return fail(engine_error(200, pending_));
  if (was_aborted(document.root())) return fail(bad_reply("was aborted"));
  if (streams_) return fail(bad_reply("is not the stream that was asked for"));
  usage_ = usage_in(document.root()).value_or(EngineUsage());
  closing_ = std::exchange(pending_, {});
  has_ended_ = true;
} catch (const Error& error) {
  fail(bad_reply(fmt::format("is unusable: {}", error.what())));
}

void ReplyScanner::fail(Error error) {
  failure_ = std::move(error);
  has_ended_ = true;
}

}  // namespace reprise
