#include "gpu/cpu/cache_layout.hpp"

#include <algorithm>

namespace reprise::cpu {

CacheLayout::CacheLayout(const ModelConfig& config, uint32_t kv_bits)
    : kv_bits_(kv_bits), heads_(config.layers.size()) {
  std::vector<size_t> windowed;
  std::vector<size_t> sharing;
  size_t largest_head_bytes = 0;
  for (size_t layer = 0; layer < config.layers.size(); ++layer) {
    const DeltaNetSpec* delta_net = config.layers[layer].delta_net();
    state_offsets_.push_back(state_floats() + (delta_net != nullptr ? DeltaNetLayout(*delta_net).floats : 0));
    if (delta_net != nullptr) continue;
    const AttentionSpec& attention = config.attention(layer);
    largest_head_bytes = std::max(largest_head_bytes, head_layout(attention).bytes());
    if (attention.shared_kv_layer) {
      sharing.push_back(layer);
    } else if (attention.window) {
      windowed.push_back(layer);
    } else {
      place_in_full_group(layer, attention);
    }
  }

  for (const size_t layer : windowed) {
    // A page must hold any head. Where the full layers are too few for that, windowed ones join them.
    if (page_bytes_ < largest_head_bytes) {
      place_in_full_group(layer, config.attention(layer));
    } else {
      place_in_window_group(layer, config.attention(layer));
    }
  }
  for (const size_t layer : sharing)
    heads_[layer] = heads_[config.attention(layer).shared_kv_layer.value_or(0)];
  spec_.window_pages = static_cast<uint32_t>(window_page_fills_.size());
  spec_.state_pages = static_cast<uint32_t>(divide_up(state_floats() * sizeof(float), page_bytes_));
}

void CacheLayout::place_in_full_group(size_t layer, const AttentionSpec& attention) {
  for (size_t head = 0; head < attention.kv_heads; ++head) {
    heads_[layer].push_back({.offset = page_bytes_});
    page_bytes_ += head_layout(attention).bytes();
  }
}

void CacheLayout::place_in_window_group(size_t layer, const AttentionSpec& attention) {
  const size_t head_bytes = head_layout(attention).bytes();
  for (size_t head = 0; head < attention.kv_heads; ++head) {
    if (window_page_fills_.empty() || window_page_fills_.back() + head_bytes > page_bytes_)
      window_page_fills_.push_back(0);
    heads_[layer].push_back(
        {true, static_cast<uint32_t>(window_page_fills_.size() - 1), window_page_fills_.back()});
    window_page_fills_.back() += head_bytes;
  }
  const auto blocks = static_cast<uint32_t>(divide_up(attention.window.value_or(1) - 1, panel_columns));
  spec_.window_blocks = std::max(spec_.window_blocks, blocks);
}

}  // namespace reprise::cpu
