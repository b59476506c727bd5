#pragma once

#include <memory>
#include <span>

#include "apps/vllm/page_layout.hpp"

namespace reprise::connector {

/// Moves blocks between an engine's pages and host memory, for one thread at a time.
class Copier {
 public:
  virtual ~Copier() = default;

  /// `blocks` holds one block for each slot, and at most `PageLayout::run_blocks()`. Blocks until they have
  /// been copied, or throws an `Error`.
  virtual void move(Direction direction, std::span<const uint32_t> slots, std::span<std::byte> blocks) = 0;
};

std::unique_ptr<Copier> make_cpu_copier(PageLayout layout);
/// Throws an `Error` if there is no such GPU, or the kernel does not agree there with the CPU's copier.
std::unique_ptr<Copier> make_cuda_copier(const PageLayout& layout, uint32_t gpu);

}  // namespace reprise::connector
