#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// Adds a command that prints a script for bash, made from the commands and options that `app` has then.
void add_completion(CLI::App& app);

}  // namespace reprise
