#pragma once

#include "apps/reprise/measure/run_options.hpp"

namespace reprise {

/// Adds the subcommand that runs traffic through a simulated fleet.
void add_sim(CLI::App& app);

}  // namespace reprise
