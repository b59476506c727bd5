#pragma once

#include <CLI/CLI.hpp>

namespace reprise {

/// `reprise explain`: of a call or a task, from a gateway's records, or of two request bodies.
void add_explain(CLI::App& app);

}  // namespace reprise
