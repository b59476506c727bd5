#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// Ends each command's help with examples. Call it after adding all commands.
void add_examples(CLI::App& app);

}  // namespace reprise
