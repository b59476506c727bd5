#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace reprise {

/// Parses a size such as `2GiB`, `1.5 gb`, `512M`, `8Gi` or `0`. A unit with `i`, or of one letter, counts in
/// 1,024s. Throws an `Error` that says what is wrong, for a caller to put after the value's name.
uint64_t parse_byte_size(std::string_view text);

/// To three digits or so, as in `1.5 GiB`.
std::string format_byte_size(uint64_t bytes);

}  // namespace reprise
