#pragma once

#include <vector>

#include "schema/block_key.hpp"
#include "schema/call.hpp"

namespace reprise {

/// One sequence for a worker to continue.
struct Job {
  AttemptId id;
  Flow flow;
  /// Where the tokens go.
  Address session;
  /// The prompt, then whatever earlier attempts generated.
  Tokens tokens;
  uint32_t prompt_tokens = 0;
  /// The root of the chain, and the keys of the leading full blocks of `tokens`.
  BlockKey root;
  std::vector<BlockKey> keys;
  Sampling sampling;
  /// Counted from the end of the prompt, as is `credit_tokens`.
  uint32_t max_tokens = 0;
  /// How many tokens may be generated before the session allows more.
  uint32_t credit_tokens = 0;
  Tokens stop_tokens;
};

/// What one step gave a job.
struct Progress {
  AttemptId id;
  /// How many tokens the reply had before these.
  uint32_t position = 0;
  std::vector<SampledToken> tokens;
  Finish finish = Finish::none;
  /// As in `Usage`.
  uint32_t cached_tokens = 0;
  uint32_t peer_tokens = 0;
};

/// A worker's size, and how busy it is.
struct Load {
  uint32_t block_tokens = 0;
  uint32_t pages = 0;
  /// The most tokens in one sequence: the model's context, or the pool if that is smaller.
  uint32_t context_tokens = 0;
  uint32_t max_sequences = 0;
  uint32_t step_tokens = 0;

  uint32_t sequences = 0;
  /// Held by running sequences, or needed by waiting ones.
  uint32_t claimed_pages = 0;
  /// Prompt tokens that are yet to be computed.
  uint32_t prefill_tokens = 0;
  /// Measured over recent steps.
  double prefill_tokens_per_s = 0;

  /// Totals since the worker started.
  uint64_t computed_prompt_tokens = 0;
  uint64_t generated_tokens = 0;
  uint64_t preemptions = 0;
  uint64_t evictions = 0;
};

/// How a worker's cache changed. No key is in both lists.
struct BlockChanges {
  std::vector<BlockKey> stored;
  std::vector<BlockKey> removed;

  bool empty() const { return stored.empty() && removed.empty(); }
};

}  // namespace reprise
