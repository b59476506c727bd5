#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "gpu/cpu/cache_layout.hpp"
#include "gpu/cpu/memory.hpp"
#include "gpu/engine.hpp"

namespace reprise::cpu {

/// The memory of an engine's pages, as a `CacheLayout` divides it.
///
/// Padding is zeroed whenever its page is written. Pages travel to other tiers and workers whole, and must
/// not carry what their last user left in them.
class PagePool {
 public:
  /// `config` outlives the pool.
  PagePool(const ModelConfig& config, uint32_t kv_bits, uint32_t pages)
      : config_(config), layout_(config, kv_bits), memory_(pages * layout_.page_bytes()) {}

  const CacheLayout& layout() const { return layout_; }

  std::span<std::byte> bytes_of(Page page) const {
    return {memory_.as<std::byte>() + std::to_underlying(page) * layout_.page_bytes(), layout_.page_bytes()};
  }

  HeadKv head(const Slice& slice, size_t layer, size_t kv_head) const;
  void clear_window_padding(const WindowPages& window, size_t block) const;

  /// Copies the floats at `offset` in a state. One that has no pages is all zeros.
  void read_state(std::span<const Page> state, size_t offset, std::span<float> into) const;
  /// Writing a state's last floats also clears its padding.
  void write_state(std::span<const Page> state, size_t offset, std::span<const float> floats) const;

 private:
  /// Calls `copy(in_page, done)` for each page's part of a run of floats.
  void for_state_parts(std::span<const Page> state, size_t offset, size_t count, const auto& copy) const;

  const ModelConfig& config_;
  CacheLayout layout_;
  Memory memory_;
};

}  // namespace reprise::cpu
