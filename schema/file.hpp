#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// The whole of a file. Throws an `Error` that names it.
std::string read_file(const std::filesystem::path& path);

}  // namespace reprise
