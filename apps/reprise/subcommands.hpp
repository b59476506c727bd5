#pragma once

#include <CLI/CLI.hpp>

/// Each adds the subcommand of that name to the command line parser.
namespace reprise {

void add_serve(CLI::App& app);
void add_explain(CLI::App& app);
void add_sim(CLI::App& app);
void add_sim_faults(CLI::App& sim);
void add_bench(CLI::App& app);
void add_completion(CLI::App& app);

/// Ends each command's help with examples. Call it after adding all commands.
void add_examples(CLI::App& app);

}  // namespace reprise
