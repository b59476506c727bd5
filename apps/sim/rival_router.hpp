#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "apps/sim/call_log.hpp"
#include "apps/sim/rivals.hpp"

namespace reprise::sim {

/// The actor that models another project's router, in a fleet without failures. It dispatches every call at
/// once and ignores classes, flows and retention. If `is_pooled`, it tells the worker where to fetch missing
/// blocks. `log` may be null.
std::unique_ptr<Actor> make_rival_router(std::unique_ptr<Rival> rival, bool is_pooled, CallLog* log);

}  // namespace reprise::sim
