#pragma once

#include <cstring>
#include <numeric>
#include <vector>

#include "actors/shard/disk.hpp"
#include "schema/blocks.hpp"
#include "schema/ids.hpp"

/// Blocks that are known by a number. Each hundred is a chain, and the bytes follow from the address.
namespace reprise::samples {

using Numbers = std::vector<uint64_t>;

inline constexpr FormatId format{7};

inline Numbers chain(uint64_t first, size_t count) {
  Numbers numbers(count);
  std::ranges::iota(numbers, first);
  return numbers;
}

inline BlockLabel label(uint64_t number) {
  return {{number, ~number}, static_cast<uint32_t>(number % 100)};
}

inline Claim claim(std::chrono::minutes until) {
  return {.until = WallTime(until)};
}

inline std::vector<std::byte> content(const BlockAddress& address, size_t size) {
  std::vector<std::byte> bytes(size);
  const uint64_t seed = stable_hash(address.key.low, std::to_underlying(address.format));
  constexpr size_t stride = 1024;
  for (size_t offset = 0; offset < size; offset += stride) {
    const uint64_t word = stable_hash(offset, seed);
    std::memcpy(&bytes[offset], &word, std::min(sizeof word, size - offset));
  }
  return bytes;
}

inline Block block(uint64_t number, size_t size, const Claim& its_claim = {}, FormatId its_format = format) {
  const BlockAddress address{its_format, label(number).key};
  const auto bytes = std::make_shared<std::vector<std::byte>>(content(address, size));
  return {{address, {its_claim, label(number).depth}, size, block_checksum(address, *bytes)},
          {bytes, bytes->data()}};
}

}  // namespace reprise::samples
