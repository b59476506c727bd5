#pragma once

#include "apps/reprise/measure/run_options.hpp"

namespace reprise {

/// Adds the subcommand that sends traffic to a live server.
void add_bench(CLI::App& app);

}  // namespace reprise
