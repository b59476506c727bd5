#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// Adds to `sim` the subcommand that checks the design's promises under seeded faults.
void add_sim_faults(CLI::App& sim);

}  // namespace reprise
