#pragma once

#include <array>
#include <span>

#include "gpu/cuda/runtime.hpp"
#include "gpu/engine.hpp"

namespace reprise::cuda {

/// Copies pages in one direction, on a stream of its own. The GPU reaches pinned and device memory directly.
/// Other memory goes through two pinned buffers in turn, so that the GPU works on one while this thread works
/// on the other.
class PageCopier {
 public:
  enum class Direction { to_host, to_device };

  PageCopier(Direction direction, const EngineInfo& engine, const Buffer& pool);

  /// Blocks until every page has been copied.
  void copy(std::span<const PageCopy> copies);

 private:
  struct Stage {
    Buffer memory;
    Event copied;
    /// Its pages, in order.
    std::span<const PageCopy> copies;
  };

  void queue(Page page, std::byte* reachable) const;
  void begin(Stage& stage, std::span<const PageCopy> copies) const;
  void complete(Stage& stage) const;

  Direction direction_;
  uint32_t pages_;
  size_t page_bytes_;
  const Buffer& pool_;
  size_t stage_pages_;
  Stream stream_;
  Event done_;
  std::array<Stage, 2> stages_;
};

}  // namespace reprise::cuda
