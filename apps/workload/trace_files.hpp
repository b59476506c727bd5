#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace reprise::workload {

using TraceFileVisitor = std::function<void(const std::string& name, std::string_view text)>;

/// Whether a file of this name in a trace folder would be read.
bool is_read_in_folder(const std::filesystem::path& file);

/// Calls `visit` for a file, for each `.json` and `.jsonl` file in a tar archive, or for both kinds in a
/// folder. Any may be compressed. Throws an `Error` that names what cannot be read.
void for_each_trace_file(const std::filesystem::path& path, const TraceFileVisitor& visit);

}  // namespace reprise::workload
