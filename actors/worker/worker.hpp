#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "gpu/engine.hpp"

namespace reprise {

/// An actor that runs jobs on one engine and streams their tokens to their sessions.
///
/// Takes `Generate`, `Credit`, `Cancel` and `Fetch`; sends `Progress` and `Rejected`; publishes `BlockEvent`
/// and `LoadEvent` (job.capnp).
std::unique_ptr<Actor> make_worker(std::unique_ptr<Engine> engine, uint32_t max_sequences);

}  // namespace reprise
