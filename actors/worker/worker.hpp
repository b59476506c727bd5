#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/worker/worker_options.hpp"
#include "gpu/engine.hpp"

namespace reprise {

/// An actor that runs jobs on one engine and streams their tokens to their sessions.
///
/// Takes `Generate`, `Credit`, `Cancel`, `Prefetch` and `Fetch`; sends `Progress` and `Rejected`; fetches
/// from peers and shards, and writes to shards; sends prompts to peers for remote prefill, and `Filled` for
/// theirs; publishes `BlockEvent` and `LoadEvent` (job.capnp, blocks.capnp).
std::unique_ptr<Actor> make_worker(std::unique_ptr<Engine> engine, const WorkerOptions& options = {});

}  // namespace reprise
