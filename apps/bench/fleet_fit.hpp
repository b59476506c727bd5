#pragma once

#include <span>

#include "apps/sim/fleet_spec.hpp"

namespace reprise::bench {

/// The TTFT of a call on an idle server.
struct PrefillTiming {
  double cached_tokens = 0;
  double prompt_tokens = 0;
  double seconds = 0;
};

/// The time of a step that only decodes.
struct DecodeTiming {
  double sequences = 0;
  /// Of each sequence.
  double context_tokens = 0;
  double seconds = 0;
};

/// The root mean square relative error of a fit.
struct FitError {
  double prefill = 0;
  double decode = 0;
};

/// Fits a fleet's step cost terms to the timings, by relative error and with no term negative.
FitError fit_speeds(sim::FleetSpec& fleet, std::span<const PrefillTiming> prefills,
                    std::span<const DecodeTiming> decodes);

}  // namespace reprise::bench
