#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// Adds `reprise explain`, which explains a call or a task from a gateway's records, or compares two bodies.
void add_explain(CLI::App& app);

}  // namespace reprise
