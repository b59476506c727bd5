#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace reprise {

/// What a person wrote in `file`, given its bytes: with no byte-order mark, and with `\n` to end its lines.
/// Throws an `Error` if it was saved as UTF-16.
std::string plain_text(std::string_view bytes, const std::filesystem::path& file);

}  // namespace reprise
