#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// Adds `reprise completion`, which prints a bash completion script for `app`.
void add_completion(CLI::App& app);

}  // namespace reprise
