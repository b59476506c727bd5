#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// Reads a secret, without the white space around it, so that copies agree whichever editor saved them.
/// Throws an `Error` if it is missing or short.
std::string read_secret_file(const std::filesystem::path& file);

}  // namespace reprise
