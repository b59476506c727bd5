#pragma once

#include "apps/sim/faults/script.hpp"

namespace reprise::sim::faults {

/// The expected output of a call whose prompt is tokens, from the model alone, with no actor, batch or cache.
std::vector<Answer> reference_answers(const TimedOptions& engine, const Call& call);

}  // namespace reprise::sim::faults
