#pragma once

#include <memory>
#include <optional>

#include "actors/kv/tuning.hpp"
#include "actors/text/tokenizer/tokenizer.hpp"
#include "schema/limits.hpp"
#include "schema/load.hpp"
#include "schema/time.hpp"

namespace reprise {

struct WorkerOptions {
  uint32_t max_sequences = limits::max_sequences;
  /// The size of the host tier.
  uint32_t host_tokens = 0;
  /// How many shards each block is written to.
  uint32_t shard_copies = 1;
  /// Waits for cached blocks even where computing them seems faster.
  bool always_fetch = false;
  /// The longest step while a person is about. By default it follows from the device's speed.
  std::optional<Seconds> person_step;
  WorkerRole role = WorkerRole::mixed;
  /// The most tokens that it guesses ahead of a reply.
  uint32_t draft_tokens = 0;
  /// Whether it loads the hottest prefixes before routers send it jobs.
  bool warms_up = false;
  /// The model's. Without it, a job that has a grammar is refused.
  std::shared_ptr<const Tokenizer> tokenizer;
  /// As in `TextModel`.
  uint64_t text_digest = 0;

  // The rest let the simulator stand a worker in for other engines, and for pages of another size.

  /// Decodes first, and then takes prompts in the order of their arrival, as vLLM does.
  bool first_come = false;
  bool fetches_from_peers = true;
  size_t run_bytes = tuning::block_run_bytes;
};

}  // namespace reprise
