// Tests that need the emulation's counters.

#include <gmock/gmock.h>

#include "apps/vllm/copier.hpp"
#include "gpu/cuda/runtime.hpp"
#include "tests/gpu/emulation/emulation.hpp"

namespace reprise::connector {
namespace {

TEST(CudaCopier, ARunCrossesTheBusInOneCopy) {
  // Five pages, each of two parts with two heads of 16 tokens.
  const cuda::Buffer device(cuda::Place::device, size_t{5} * 1024);
  const reprise_region region{device.as(), 1024, 256, 512, 16, 2, 16, 16};
  const PageLayout layout({.regions = &region, .region_count = 1, .pages = 5, .page_parts = 2});
  const auto copier = make_cuda_copier(layout, 0);
  const std::vector<uint32_t> slots{9, 1, 4};
  std::vector<std::byte> blocks(slots.size() * layout.block_bytes);
  emulation::counts() = {};
  copier->move(Direction::gather, slots, blocks);
  EXPECT_EQ(emulation::counts().kernel_launches, 1);
  EXPECT_EQ(emulation::counts().host_waits, 1);
  EXPECT_EQ(emulation::counts().bus_copies_by_size[blocks.size()], 1);
}

}  // namespace
}  // namespace reprise::connector
