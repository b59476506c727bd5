#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "gpu/cpu/layout.hpp"
#include "gpu/cpu/memory.hpp"
#include "gpu/engine.hpp"
#include "gpu/model/config/model_config.hpp"

namespace reprise::cpu {

/// The memory of an engine's pages. A page holds each layer's KV heads in turn.
class PagePool {
 public:
  PagePool(const ModelConfig& config, const EngineInfo& engine)
      : layout_(config.head_size),
        kv_heads_(config.kv_heads),
        page_bytes_(engine.page_bytes),
        memory_(engine.pages * page_bytes_) {}

  std::span<std::byte> bytes_of(Page page) const {
    return {memory_.as<std::byte>() + std::to_underlying(page) * page_bytes_, page_bytes_};
  }

  HeadKv head(const Slice& slice, size_t layer, size_t kv_head) const {
    const size_t offset = (layer * kv_heads_ + kv_head) * layout_.bytes();
    return {layout_, memory_.as<std::byte>() + offset, page_bytes_, slice.pages};
  }

 private:
  HeadLayout layout_;
  size_t kv_heads_;
  size_t page_bytes_;
  Memory memory_;
};

}  // namespace reprise::cpu
