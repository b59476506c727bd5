#pragma once

#include "apps/sim/faults/bugs.hpp"
#include "apps/sim/faults/journal.hpp"

namespace reprise::sim::faults {

/// Plays a seed's script, lets the cluster recover, and checks its final state.
Journal run_trial(uint64_t seed, Bug bug);

}  // namespace reprise::sim::faults
