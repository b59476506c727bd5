// The CPU's copier against plain indexing, and the CUDA kernel against it, on the emulation or a GPU.

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "apps/vllm/copier.hpp"
#include "gpu/cuda/runtime.hpp"
#include "tests/error_of.hpp"
#include "tests/gpu/cuda/device_bytes.hpp"

namespace reprise::connector {
namespace {

using Bytes = std::vector<std::byte>;

/// Two layers of [page, head, token, byte], or of [page, token, head, byte].
struct Shape {
  uint32_t page_parts = 1;
  uint32_t heads = 1;
  uint32_t token_bytes = 16;
  bool is_by_head = true;
  /// Before the first layer.
  size_t lead_bytes = 0;
  uint32_t unit_bytes = 16;

  static constexpr uint32_t layers = 2;
  static constexpr uint32_t pages = 5;

  size_t page_tokens() const { return size_t{16} * page_parts; }
  size_t bytes() const { return offset(layers, 0, 0, 0); }
  size_t offset(size_t layer, size_t page, size_t head, size_t token) const {
    const size_t cell = is_by_head ? head * page_tokens() + token : token * heads + head;
    return lead_bytes + ((layer * pages + page) * heads * page_tokens() + cell) * token_bytes;
  }

  PageLayout layout_at(std::byte* base) const {
    std::vector<reprise_region> regions;
    regions.reserve(layers);
    const auto stride = [&](size_t page, size_t head, size_t token) {
      return offset(0, page, head, token) - lead_bytes;
    };
    for (uint32_t layer = 0; layer < layers; ++layer) {
      regions.push_back({base + offset(layer, 0, 0, 0), stride(1, 0, 0), stride(0, 0, 16), stride(0, 1, 0),
                         stride(0, 0, 1), heads, 16, token_bytes});
    }
    return PageLayout({regions.data(), layers, pages, page_parts});
  }

  /// Where each byte of these slots' blocks is.
  std::vector<size_t> offsets_of(std::span<const uint32_t> slots) const {
    std::vector<size_t> offsets;
    for (const size_t slot : slots) {
      for (size_t cell = 0; cell < size_t{layers} * heads * 16; ++cell) {
        const size_t token = slot % page_parts * 16 + cell % 16;
        const size_t start = offset(cell / 16 / heads, slot / page_parts, cell / 16 % heads, token);
        for (size_t byte = 0; byte < token_bytes; ++byte) offsets.push_back(start + byte);
      }
    }
    return offsets;
  }
};

Bytes noise(size_t size, unsigned seed) {
  Bytes bytes(size);
  std::ranges::generate(bytes,
                        [random = std::mt19937(seed)]() mutable { return static_cast<std::byte>(random()); });
  return bytes;
}

class Copiers : public testing::TestWithParam<Shape> {
 protected:
  const Shape& shape = GetParam();
  const std::vector<uint32_t> slots{Shape::pages * shape.page_parts - 1, 0, 2};
  const std::vector<size_t> offsets = shape.offsets_of(slots);
  Bytes pool = noise(shape.bytes(), 1);
  Bytes incoming = noise(offsets.size(), 2);
  const std::unique_ptr<Copier> cpu = make_cpu_copier(shape.layout_at(pool.data()));
};

TEST_P(Copiers, TheCpuMovesEachByteOfItsSlotsAndNoOther) {
  Bytes gathered(offsets.size());
  cpu->move(Direction::gather, slots, gathered);
  Bytes expected_blocks;
  Bytes expected_pool = pool;
  for (size_t index = 0; index < offsets.size(); ++index) {
    expected_blocks.push_back(pool[offsets[index]]);
    expected_pool[offsets[index]] = incoming[index];
  }
  EXPECT_EQ(gathered, expected_blocks);
  cpu->move(Direction::scatter, slots, incoming);
  EXPECT_EQ(pool, expected_pool);
}

TEST_P(Copiers, TheKernelAgreesWithTheCpu) {
  const cuda::Buffer device = copy_to_device(pool);
  const PageLayout layout = shape.layout_at(device.as());
  EXPECT_EQ(layout.unit_bytes, shape.unit_bytes);
  const auto kernel = make_cuda_copier(layout, 0);

  Bytes by_kernel(offsets.size());
  Bytes by_cpu(offsets.size());
  kernel->move(Direction::gather, slots, by_kernel);
  cpu->move(Direction::gather, slots, by_cpu);
  EXPECT_EQ(by_kernel, by_cpu);

  kernel->move(Direction::scatter, slots, incoming);
  cpu->move(Direction::scatter, slots, incoming);
  EXPECT_EQ(copy_to_host(device), pool);
}

INSTANTIATE_TEST_SUITE_P(Shapes, Copiers,
                         testing::Values(Shape{1, 1, 16, true, 0, 16}, Shape{4, 3, 80, true, 0, 16},
                                         Shape{2, 3, 48, false, 0, 16}, Shape{3, 2, 32, true, 8, 8},
                                         Shape{2, 5, 12, false, 0, 4}, Shape{2, 3, 6, true, 0, 2},
                                         Shape{1, 2, 16, false, 1, 1},
                                         // A layer of Llama-3.1-8B, with keys and values side by side.
                                         Shape{1, 8, 512, false, 0, 16}));

TEST(CudaCopier, AGpuThatIsNotThereIsRefused) {
  Bytes pool(Shape().bytes());
  EXPECT_THAT(error_of([&] { make_cuda_copier(Shape().layout_at(pool.data()), 99); }),
              testing::HasSubstr("no GPU 99"));
}

}  // namespace
}  // namespace reprise::connector
