#pragma once

#include <filesystem>

#include "apps/workload/workload.hpp"

namespace reprise::workload {

/// Reads agents' conversations, one JSON file each, or chat traffic as JSON lines;
/// docs/reference/simulator.md has both formats. Throws an `Error` that names the file and the line or field
/// at fault.
Workload read_trace(const std::filesystem::path& path);

}  // namespace reprise::workload
