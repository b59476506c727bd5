#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "actors/session/backends/upstream/engine_call.hpp"
#include "schema/call.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Turns an engine's stream of Chat Completions, or of Completions, into deltas. Engines may interleave
/// the pieces of tool calls with each other and with text, so what comes in the middle of a call waits for
/// its end.
class ChunkReader {
 public:
  explicit ChunkReader(uint32_t choices);

  /// Takes whole events. Throws an `Error` if one is not a chunk, a finished call is not valid, or the reply
  /// is over its limit.
  std::vector<Delta> read(std::string_view events);
  /// The remaining deltas, with each choice's last. Throws an `Error` if a reply that nothing has cut has a
  /// call that is not valid.
  std::vector<Delta> finish(uint32_t max_tokens, const UpstreamResult& result);

  /// How many chunks have had content.
  uint32_t chunks() const { return chunks_; }

 private:
  struct Choice {
    uint32_t index = 0;
    std::vector<EngineCall> calls;
    /// The first call that has not been given in full.
    uint32_t current_call = 0;
    /// The reasoning and the text that are yet to be given.
    Delta waiting;
    bool has_text_after_call = false;
    /// Maps the engine's tool-call index to a position in `calls`.
    std::map<int64_t, size_t> call_by_index;
    std::string finish_reason;
    std::string stop_string;
  };

  void read_choice(const Json& choice, std::vector<Delta>& deltas);
  void read_text(const Json& content, Choice& choice);
  void read_call(const Json& piece, Choice& choice);
  static void pass_on(Choice& choice, std::vector<Delta>& deltas);
  void count(size_t bytes);
  static Finish finish_of(const Choice& choice, bool is_at_a_limit);

  std::vector<Choice> choices_;
  uint32_t chunks_ = 0;
  size_t reply_bytes_ = 0;
  /// Bytes of tool calls buffered since a delta last reported them.
  size_t held_bytes_ = 0;
};

}  // namespace reprise
