#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "gpu/engine.hpp"
#include "gpu/model/config/layer_spec.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

/// How the CPU kernels' operands lie in memory.
namespace reprise::cpu {

constexpr size_t divide_up(size_t count, size_t unit) {
  return (count + unit - 1) / unit;
}

constexpr size_t round_up(size_t count, size_t unit) {
  return divide_up(count, unit) * unit;
}

/// The right-hand side of every product is a panel: 16 columns, stored as one cache line for each two terms
/// of the sum. The columns are outputs for weights, a page's tokens for keys, and dimensions for values.
inline constexpr size_t panel_columns = 16;
static_assert(panel_columns == tuning::block_tokens);

constexpr size_t panel_index(size_t term, size_t column) {
  return (term / 2 * panel_columns + column) * 2 + term % 2;
}

/// A matrix product is summed in integers over this many inputs, which share a scale, and then in floats.
/// An outlier costs precision only within its group.
inline constexpr size_t group_inputs = 64;

/// Attention is computed apart for each range of this many positions, and the results are merged in order.
inline constexpr size_t range_tokens = 256;

/// A DeltaNet head's state has a row for each dimension of a key, and is stored in tiles of so many columns.
inline constexpr size_t state_tile_columns = 32;

/// The layout of one head of one layer within a page: a panel of keys, a panel of values for each 16
/// dimensions, and each token's two scales. The panels hold integers of `kv_bits`, which is 8 or 16.
struct HeadLayout {
  HeadLayout(size_t head_size, uint32_t bits)
      : size(head_size), padded_size(round_up(head_size, panel_columns)), kv_bits(bits) {}

  size_t panel_bytes() const { return padded_size * panel_columns * kv_bits / 8; }
  size_t bytes() const { return 2 * (panel_bytes() + panel_columns * sizeof(float)); }

  size_t size;
  size_t padded_size;
  uint32_t kv_bits;
};

/// One sequence's KV for one head of one layer.
struct HeadKv {
  HeadLayout layout;
  /// The head's place in the pool's first page.
  std::byte* origin = nullptr;
  size_t page_bytes = 0;
  /// The head is in every `block_pages`th of these, from `first_block` on.
  std::span<const Page> pages;
  size_t first_block = 0;
  size_t block_pages = 1;

  size_t last_block() const { return first_block + (pages.size() - 1) / block_pages; }
  std::byte* start(size_t block) const {
    return origin + std::to_underlying(pages[(block - first_block) * block_pages]) * page_bytes;
  }
};

/// A token's key and value for one KV head, and its queries that read them, end to end.
struct TokenHead {
  const float* key = nullptr;
  const float* value = nullptr;
  std::span<const float> queries;
};

struct Query {
  std::array<int16_t, limits::model_head_size> values;
  /// Converts a dot product with a key into a score for a softmax in base 2.
  float scale;
  /// The first and the last position that it attends to.
  uint32_t first_position;
  uint32_t position;
};

/// A query's attention over some positions, not yet divided by `weight`.
struct PartialAttention {
  std::array<float, limits::model_head_size> values;
  /// The highest score, to which `values` and `weight` are relative.
  float peak;
  float weight;
};

}  // namespace reprise::cpu
