#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// Adds `reprise sim faults`.
void add_sim_faults(CLI::App& sim);

}  // namespace reprise
