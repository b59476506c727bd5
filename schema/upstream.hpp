#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schema/tier.hpp"
#include "schema/trace_context.hpp"

/// The types that sessions and upstream workers exchange. A job's tokens are those that its session counted:
/// exact if it has the engine's tokenizer, and otherwise approximate, at four bytes to a token.
namespace reprise {

/// The request that a job forwards to an upstream engine. Its JSON body travels beside it, without the
/// closing brace.
struct ForwardedRequest {
  /// Else it is a completion.
  bool is_chat = true;
  /// More members for the body, each after a comma.
  std::string fields;
  /// The adapter that the body names, if it names one.
  std::string adapter;
  bool streams = false;
  /// Whether the job's tokens should be the engine's own.
  bool is_exact = false;
  bool is_salted = false;
  /// The client has chosen one of llama-server's slots.
  bool has_slot_id = false;
  /// The engine's context should be longer than this.
  uint32_t context_tokens = 0;
  /// The body lacks the job's `max_tokens`, since engines refuse one that their context could not hold.
  bool needs_max_tokens = false;
  TraceContext trace;
  /// If the engine says that the call is too long, it is to be asked how long the prompt is.
  bool count_tokens_on_overflow = false;
};

/// The usage that an engine reported, in its own tokens.
struct EngineUsage {
  uint32_t prompt_tokens = 0;
  uint32_t completion_tokens = 0;
  uint32_t reasoning_tokens = 0;
  std::optional<uint32_t> cached_tokens;
  std::optional<uint32_t> written_tokens;
};

/// The final result of a request to an upstream engine.
struct UpstreamResult {
  std::string worker;
  /// The JSON object that has the usage: a whole reply, or a stream's last event. A stream may have none.
  std::string closing;
  EngineUsage usage;
  /// The job's tokens that the engine should have found cached.
  ByTier<uint32_t> predicted_tokens;
  /// It reuses only whole blocks of this size.
  uint32_t engine_block_tokens = 1;
  double device_s = 0;
  uint32_t context_tokens = 0;
  /// The stream ended without a finish reason.
  bool lacks_finish_reason = false;
};

/// The request features that an engine supports.
struct EngineFeatures {
  /// System messages after the first.
  bool accepts_later_system_messages = true;
  bool takes_images = true;
  /// A `tool_choice` that names a tool.
  bool takes_named_tool = true;
  /// The member that limits the tokens of reasoning, or empty.
  std::string budget_field;

  bool operator==(const EngineFeatures&) const = default;
};

/// A configured upstream, as discovery publishes it.
struct ListedUpstream {
  std::string url;
  /// Its current, former and configured model names. Empty if unknown.
  std::vector<std::string> models;
  bool is_serving = false;
};

/// What sessions must know of an upstream.
struct UpstreamModelInfo {
  uint32_t context_tokens = 0;
  /// A hub id or a folder. Empty unless it is configured, or KV events or a connector need exact tokens.
  std::string tokenizer;
  std::vector<std::string> adapters;
  EngineFeatures features;

  bool operator==(const UpstreamModelInfo&) const = default;
};

}  // namespace reprise
