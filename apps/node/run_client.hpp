#pragma once

#include <filesystem>
#include <memory>

#include "actors/runtime/actor.hpp"

namespace reprise {

/// Joins the cluster that the file describes, as a node that listens nowhere, and runs `client` until it
/// quits or the process is interrupted. Call it before starting any thread. Throws an `Error` if the file is
/// wrong.
void run_client(const std::filesystem::path& cluster_file, std::unique_ptr<Actor> client);

}  // namespace reprise
