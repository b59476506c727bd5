#pragma once

#include <memory>

#include "actors/router/routing_policy.hpp"
#include "actors/runtime/actor.hpp"

namespace reprise {

/// An actor that queues jobs and passes each to the worker that `policy` chooses.
///
/// Takes `Generate` and `Cancel`, and every worker's `BlockEvent` and `LoadEvent`; replies `Assigned`
/// (job.capnp).
std::unique_ptr<Actor> make_router(std::unique_ptr<RoutingPolicy> policy);

}  // namespace reprise
