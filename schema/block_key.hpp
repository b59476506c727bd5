#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "schema/token.hpp"

namespace reprise {

/// A block's prefix hash, which identifies its tokens and all before them: the first 128 bits of a SHA-256
/// chain.
struct BlockKey {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const BlockKey&) const = default;
};

/// A hash of everything but the tokens that decides a block's bytes: the weights, the KV layout and the
/// numerics.
enum class FormatId : uint64_t {};

/// A block's cluster-wide identity. Blocks with one address are interchangeable, and on the CPU hold the same
/// bytes.
struct BlockAddress {
  FormatId format{};
  BlockKey key;

  auto operator<=>(const BlockAddress&) const = default;
};

/// The parent of a first block. Calls share blocks only if they agree on both arguments.
BlockKey root_key(std::string_view cache_scope, std::string_view cache_salt);

/// Appends to `keys`, which name the leading blocks of `tokens`, the key of each further full block.
void extend_keys(std::vector<BlockKey>& keys, BlockKey root, std::span<const Token> tokens,
                 uint32_t block_tokens);

/// The format id of a description that spells out the weights' digest, the layout and the numerics.
FormatId format_id(std::string_view description);

}  // namespace reprise

template <>
struct std::hash<reprise::BlockKey> {
  size_t operator()(const reprise::BlockKey& key) const noexcept { return key.low; }
};

template <>
struct std::hash<reprise::BlockAddress> {
  size_t operator()(const reprise::BlockAddress& address) const noexcept {
    return address.key.low ^ static_cast<uint64_t>(address.format);
  }
};
