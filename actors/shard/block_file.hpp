#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "actors/shard/disk.hpp"

/// A block's file, as docs/reference/disk-format.md gives it. Users keep these, so a change here is a new
/// version.
namespace reprise::block_file {

inline constexpr unsigned version = 1;

/// The block's bytes follow it.
using Header = std::array<std::byte, 96>;

Header encode(const BlockRecord& record);
/// Returns nothing if the header is invalid.
std::optional<BlockRecord> decode(const Header& header);

std::string name_of(uint64_t serial);
/// The inverse of `name_of`. Returns nothing for any other name.
std::optional<uint64_t> serial_in(std::string_view name);

}  // namespace reprise::block_file
