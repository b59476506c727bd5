#pragma once

#include <memory>
#include <optional>

#include "actors/runtime/actor.hpp"
#include "gpu/engine.hpp"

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
};

/// An actor that runs jobs on one engine and streams their tokens to their sessions.
///
/// Takes `Generate`, `Credit`, `Cancel`, `Prefetch` and `Fetch`; sends `Progress` and `Rejected`; fetches
/// from peers and shards, and writes to shards; publishes `BlockEvent` and `LoadEvent` (job.capnp,
/// blocks.capnp).
std::unique_ptr<Actor> make_worker(std::unique_ptr<Engine> engine, const WorkerOptions& options = {});

}  // namespace reprise
