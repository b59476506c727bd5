#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// Reads a secret, without the white space around it, so that copies agree whichever editor saved them.
/// Throws an `Error` if it is missing or short.
std::string read_secret_file(const std::filesystem::path& file);

/// The secret of this user's clusters that name none, which is made on first use. It is in
/// `~/.local/state/reprise/` or, if that cannot be written, in `/tmp/reprise-UID/`. Throws an `Error` if
/// neither will do, or if another user could read it.
std::string read_user_secret();

}  // namespace reprise
