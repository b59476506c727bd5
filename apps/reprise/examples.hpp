#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// Ends each command's help with examples. To be called when all of them have been added.
void add_examples(CLI::App& app);

}  // namespace reprise
