#pragma once

#include <chrono>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schema/chat.hpp"
#include "schema/explanation.hpp"
#include "schema/ids.hpp"
#include "schema/sampling.hpp"
#include "schema/tier.hpp"
#include "schema/trace_context.hpp"

namespace reprise {

/// A chat for the model's template, bare text, or token ids.
using Prompt = std::variant<Chat, std::string, Tokens>;

/// Whether a reply may call the tools in `Chat::tools`, or must. The prompt is the same in every mode.
struct ToolChoice {
  enum class Mode : uint8_t { automatic, none, required };

  Mode mode = Mode::automatic;
  /// With `required`: the reply is one call, of this tool. Empty for any.
  std::string name;
};

/// The texts that a reply, or a custom tool's input, may be.
struct TextGrammar {
  /// The definition of a `choice` is a JSON array of strings. A `regex` must match the whole text.
  enum class Syntax : uint8_t { choice, regex, gbnf, lark };

  Syntax syntax = Syntax::regex;
  std::string definition;
};

/// The grammar of a custom tool's input, which is the one argument of its function.
struct ToolGrammar {
  static constexpr std::string_view argument = "input";

  std::string tool;
  TextGrammar input;
};

/// What to generate after a prompt.
struct Generation {
  Sampling sampling;
  /// A reply also ends when the context is full.
  uint32_t max_tokens = std::numeric_limits<uint32_t>::max();
  /// How many replies to sample. The first uses the seed as it is; the others derive theirs from it.
  uint32_t choices = 1;
  /// A reply ends before the first of these to appear in its text. Reasoning and calls are not searched.
  std::vector<std::string> stop;
  Tokens stop_tokens;
  bool ignore_eos = false;
  ToolChoice tool_choice;
  bool parallel_tool_calls = true;
  /// A JSON Schema that the reply's text must satisfy, or empty. `{"type":"object"}` is JSON mode.
  std::string response_schema;
  /// The alternative to `response_schema`, for text that is not JSON.
  std::optional<TextGrammar> response_grammar;
  std::vector<ToolGrammar> tool_grammars;
  /// No stop token or stop string ends a reply before it has so many tokens. The end of its grammar does.
  uint32_t min_tokens = 0;
};

/// A tenant's limits, for each model. Like its weights, they travel with its calls.
struct Quota {
  /// Waiting and running. 0 is no limit, here and for the tokens.
  uint32_t calls = 0;
  /// Of prompts, cached or not, and of replies.
  uint64_t tokens_per_minute = 0;
  /// As in `Claim`.
  float cache_share = 1;
};

/// The parts of a call that only upstream engines use.
struct Forwarding {
  /// Empty for the base model.
  std::string adapter;
  /// The caller supplies the engine's request body, and gets the engine's reply unchanged. The call's prompt
  /// and generation are then used only for routing.
  bool is_passthrough = false;
  /// A passthrough call's body: a JSON object without its closing brace.
  std::shared_ptr<std::string> body;
  bool streams = false;
  bool has_slot_id = false;
  /// More members for the request, each after a comma. If it is set, the call's `Sampling` is not sent.
  std::optional<std::string> fields;
  TraceContext trace;
};

/// An API-independent request, which every API is converted to.
struct Call {
  Flow flow;
  /// Calls share cached blocks only if they agree on both of these.
  std::string cache_scope;
  std::string cache_salt;
  Prompt prompt;
  Generation generation;
  Quota quota;
  /// The client did not set the flow's class, so a router makes it `agent` if the flow has many calls in
  /// flight.
  bool class_is_inferred = false;
  /// How long the caller expects to want the blocks again. Without a hint, the session judges.
  std::optional<std::chrono::seconds> retention;
  /// If set, nothing is generated: the prompt's cached blocks are brought to the worker of this name or, if
  /// it is empty, to the one that the call would go to.
  std::optional<std::string> prefetch_to;
  Forwarding forwarding;
  /// Asks for `PromptShape::prefix_hashes`.
  bool wants_prefix_hashes = false;
};

/// Each throws an `Error` that names a field that is past its limit. A call's prompt is not checked.
void check_limits(const Sampling& sampling);
void check_limits(const Call& call);

/// `tool_calls` is a `stop` of a reply that has called a tool. `length` is any cut, and `filtered` is one by
/// an upstream engine's content filter.
enum class Finish : uint8_t { none, stop, length, tool_calls, filtered };

constexpr bool is_cut(Finish finish) {
  return finish == Finish::length || finish == Finish::filtered;
}

struct TokenLogprob {
  /// Raw bytes, perhaps only part of a character.
  std::string bytes;
  float logprob = 0;
};

struct TokenReport {
  TokenLogprob chosen;
  /// Likeliest first.
  std::vector<TokenLogprob> top;
};

/// The next piece of a tool call. Calls come one after another.
struct ToolCallDelta {
  /// Counts the choice's calls from 0.
  uint32_t index = 0;
  /// Only in a call's first piece.
  std::string name;
  /// A call's pieces add up to a JSON object, unless the reply is cut in it or the model broke it off.
  std::string arguments;
  /// In the first piece: what an upstream engine calls it, for `tool_call_id`.
  std::string engine_id;

  bool operator==(const ToolCallDelta&) const = default;
};

/// The next part of one choice's reply. Its reasoning comes before its text, and that before its calls.
struct Delta {
  uint32_t choice = 0;
  /// Both are valid UTF-8.
  std::string reasoning;
  std::string text;
  std::vector<ToolCallDelta> tool_calls;
  /// One for each new token, if the call asked for log-probabilities.
  std::vector<TokenReport> logprobs;
  /// Set in a choice's last delta.
  Finish finish = Finish::none;
  /// In the last delta: the stop string that ended the reply, if one did.
  std::string stop_string;
  /// As in `Usage`, for an API that reports them before the reply.
  uint32_t prompt_tokens = 0;
  uint32_t cached_tokens = 0;
  /// The only content of a passthrough call's deltas: whole server-sent events and, in the last, the JSON
  /// object that holds the usage.
  std::string passthrough_bytes;
  /// In the last delta: it was the context that cut the reply.
  bool is_context_full = false;
  /// Further bytes of the reply that the session has buffered, for a caller that accounts for memory.
  uint32_t held_bytes = 0;
};

/// A prompt's length and its overlap with the previous prompt, in the session's token counts.
struct PromptShape {
  uint32_t tokens = 0;
  /// The length of the session's previous prompt, and of the two prompts' common prefix.
  uint32_t previous_tokens = 0;
  uint32_t shared_tokens = 0;
  /// A prefix hash at each multiple of `tuning::trace_block_tokens`.
  std::vector<uint32_t> prefix_hashes;
};

/// A finished call's token counts, route and timing.
struct Usage {
  uint32_t prompt_tokens = 0;
  /// The prompt tokens whose KV was not computed for this call.
  uint32_t cached_tokens = 0;
  /// The same, by where they came from.
  ByTier<uint32_t> cached_by_tier;
  uint32_t completion_tokens = 0;
  /// Those of the completion tokens that were reasoning.
  uint32_t reasoning_tokens = 0;
  /// How much the session had to tokenize and hash for this call.
  uint32_t tokenized_bytes = 0;
  uint32_t hashed_blocks = 0;
  /// The worker that finished the first choice.
  std::string worker;
  std::optional<Miss> miss;
  /// Both are of the first choice.
  RouteReport route;
  Timing timing;
  /// The call's share of the device time of its steps, over all choices and attempts.
  double device_s = 0;
  PromptShape prompt_shape;
  /// The prompt tokens that an upstream engine says it has added to its cache, if it says.
  std::optional<uint32_t> written_tokens;
};

}  // namespace reprise
