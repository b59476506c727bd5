#pragma once

#include <functional>
#include <memory>

#include "actors/router/routing_policy.hpp"
#include "actors/runtime/actor.hpp"

namespace reprise {

using PolicyMaker = std::function<std::unique_ptr<RoutingPolicy>()>;

/// An actor that queues jobs and passes each to the worker that its model's policy chooses.
///
/// Publishes `BacklogEvent`. Takes `Generate`, `Cancel`, `Prefetch` and `WarmUp`, and the events of every
/// worker and shard; replies `Assigned` and `Prefetched` (job.capnp, blocks.capnp).
std::unique_ptr<Actor> make_router(PolicyMaker make_policy);

}  // namespace reprise
