#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gpu/cpu/layout.hpp"
#include "gpu/model/config/model_config.hpp"
#include "schema/cache_spec.hpp"

namespace reprise::cpu {

/// Where the parts of one DeltaNet layer's state lie, in floats: the convolution's latest inputs, head by
/// head, and then each value head's matrix, in tiles of `state_tile_columns`.
struct DeltaNetLayout {
  explicit DeltaNetLayout(const DeltaNetSpec& spec)
      : history_rows(spec.convolution_taps - 1),
        history_floats(history_rows * spec.qkv_size()),
        head_tiles(divide_up(spec.value_head_size, state_tile_columns)),
        tile_floats(spec.key_head_size * state_tile_columns),
        floats(history_floats + spec.value_heads * head_tiles * tile_floats) {}

  size_t history_offset(size_t first_channel) const { return history_rows * first_channel; }
  size_t tile_offset(size_t head, size_t tile) const {
    return history_floats + (head * head_tiles + tile) * tile_floats;
  }

  size_t history_rows;
  size_t history_floats;
  size_t head_tiles;
  size_t tile_floats;
  size_t floats;
};

/// Places every layer's cache in pages of one size.
///
/// A full page holds the full-attention layers' KV heads in turn, which sets the size. A block's window pages
/// hold the windowed layers' heads, as many in each as fit whole. A state is an array of floats that runs on
/// from page to page.
class CacheLayout {
 public:
  struct HeadPlace {
    bool is_in_window_group = false;
    /// Which of a block's pages in its group.
    uint32_t page = 0;
    size_t offset = 0;
  };

  CacheLayout(const ModelConfig& config, uint32_t kv_bits);

  HeadLayout head_layout(const AttentionSpec& attention) const { return {attention.head_size, kv_bits_}; }
  const CacheSpec& spec() const { return spec_; }
  size_t page_bytes() const { return page_bytes_; }

  /// A layer that shares KV has the places of the layer that it reads.
  const HeadPlace& head(size_t layer, size_t kv_head) const { return heads_[layer][kv_head]; }
  /// The bytes that hold heads in one of a block's window pages. The rest is padding.
  size_t window_page_fill(size_t page) const { return window_page_fills_[page]; }

  /// In floats.
  size_t state_offset(size_t layer) const { return state_offsets_[layer]; }
  size_t state_floats() const { return state_offsets_.back(); }

 private:
  void place_in_full_group(size_t layer, const AttentionSpec& attention);
  void place_in_window_group(size_t layer, const AttentionSpec& attention);

  uint32_t kv_bits_;
  CacheSpec spec_;
  size_t page_bytes_ = 0;
  std::vector<std::vector<HeadPlace>> heads_;
  std::vector<size_t> window_page_fills_;
  /// One for each layer, and then the end.
  std::vector<size_t> state_offsets_{0};
};

}  // namespace reprise::cpu
