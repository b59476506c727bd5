#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "schema/call.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Turns an engine's stream of Chat Completions, or of Completions, into deltas. Engines interleave the
/// pieces of tool calls in their own ways, so calls are given whole, at the end.
class ChunkReader {
 public:
  explicit ChunkReader(uint32_t choices) : choices_(choices) {}

  /// Takes whole events. Throws an `Error` if one is not a chunk, or the reply is over its limit.
  std::vector<Delta> read(std::string_view events);
  /// Each choice's last delta. Throws an `Error` if a reply that nothing has cut has a call that is not
  /// valid.
  std::vector<Delta> finish(uint32_t max_tokens, const UpstreamResult& result);

  /// How many chunks have had content.
  uint32_t chunks() const { return chunks_; }

 private:
  struct Choice {
    std::vector<ToolCallDelta> calls;
    /// Maps the engine's tool-call index to a position in `calls`.
    std::map<int64_t, size_t> call_by_index;
    std::string finish_reason;
    std::string stop_string;
  };

  void read_choice(const Json& choice, std::vector<Delta>& deltas);
  void read_text(const Json& content, uint32_t index, std::vector<Delta>& deltas);
  void read_call(const Json& piece, Choice& choice);
  void count(size_t bytes);
  static Finish finish_of(const Choice& choice, bool is_at_a_limit);

  std::vector<Choice> choices_;
  uint32_t chunks_ = 0;
  size_t reply_bytes_ = 0;
  /// Bytes of tool calls buffered since a delta last reported them.
  size_t held_bytes_ = 0;
};

}  // namespace reprise
