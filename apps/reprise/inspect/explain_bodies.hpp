#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// Returns JSON that says how long a prefix two requests of any API share, and why they diverge. Tokens are
/// counted only with a `model`, which may be downloaded. Throws an `Error` that names the file at fault.
std::string compare_bodies(const std::filesystem::path& earlier, const std::filesystem::path& later,
                           const std::string& model);

}  // namespace reprise
