// Offsets in the pool that do not fit 32 bits, without the memory for such a pool.

#include <random>

#include "gpu/cuda/attention_plan.hpp"
#include "tests/gpu/cuda/device_bytes.hpp"
#include "tests/gpu/cuda/gpu_test.hpp"

namespace reprise {
namespace {

/// Stores two pages of KV and attends to them, with both tilings. The kernels are told of a pool that starts
/// so many of Llama-3.1-8B's pages before the memory that there is.
std::vector<std::byte> attention_on_pages_from(uint32_t first_page) {
  constexpr size_t page_elements = size_t{1} << 20;
  constexpr cuda::Heads heads{2, 1, 64};
  constexpr uint32_t rows = 2 * cuda::page_tokens;
  constexpr uint32_t query_size = heads.queries * heads.size;
  constexpr uint32_t qkv_size = query_size + 2 * heads.size;
  cuda::use_gpu(first_gpu());

  std::vector<float> values(size_t{rows} * qkv_size);
  std::ranges::generate(values, [random = std::mt19937(1)]() mutable {
    return std::uniform_real_distribution(-1.0F, 1.0F)(random);
  });
  const std::vector table{first_page + 1, first_page};
  std::vector<cuda::RowInput> row_inputs(rows);
  for (uint32_t row = 0; row < rows; ++row) row_inputs[row] = {0, row, table[row / cuda::page_tokens]};
  const cuda::AttentionPlan plan =
      cuda::AttentionPlanner(heads, 1, 1).plan({{{.rows = rows - 1}, {rows - 1, 1, rows - 1, rows - 1}}});

  const cuda::Buffer inputs = copy_to_device(row_inputs);
  const cuda::Buffer qkv = copy_to_device(values);
  const cuda::Buffer page_table = copy_to_device(table);
  const cuda::Buffer prefill = copy_to_device(plan.prefill);
  const cuda::Buffer decode = copy_to_device(plan.decode);
  const cuda::Buffer pages(cuda::Place::device, 2 * page_elements * sizeof(cuda::Bf16));
  const cuda::Buffer queries(cuda::Place::device, sizeof(cuda::Bf16) * rows * query_size);
  const cuda::Buffer output(cuda::Place::device, queries.bytes());
  const cuda::LayerKv kv{pages.as<cuda::Bf16>() - first_page * page_elements, page_elements};
  const cuda::Attention attention{.heads = heads,
                                  .queries = {queries.as<cuda::Bf16>(), rows, query_size, query_size},
                                  .kv = kv,
                                  .page_tables = page_table.as<uint32_t>(),
                                  .output = {output.as<cuda::Bf16>(), rows, query_size, query_size}};

  const cuda::Stream stream;
  stream.zero(output);
  cuda::rotate_and_store(stream.handle(), {.inputs = inputs.as<cuda::RowInput>(),
                                           .qkv = {qkv.as<float>(), rows, qkv_size, qkv_size},
                                           .rope_table = {qkv.as<float>(), rows, heads.size, qkv_size},
                                           .heads = heads,
                                           .queries = attention.queries,
                                           .kv = kv});
  for (const auto& [tiling, tasks] :
       {std::pair{cuda::Tiling::prefill, &prefill}, {cuda::Tiling::decode, &decode}}) {
    cuda::prepare_attention(tiling, heads);
    cuda::attend(stream.handle(), attention, tiling, tasks->as<cuda::AttentionTask>(), 1);
  }
  stream.finish();
  return copy_to_host(output);
}

TEST(CudaKernels, PagesPast4GiBAreReadAndWrittenAsTheFirstAre) {
  const std::vector<std::byte> expected = attention_on_pages_from(0);
  ASSERT_LT(std::ranges::count(expected, std::byte{0}), std::ssize(expected) / 16);
  // Across 2^32 bytes, across 2^32 elements, and at the end of an H200's memory.
  for (const uint32_t first_page : {2047, 4095, 66'000})
    EXPECT_TRUE(attention_on_pages_from(first_page) == expected) << first_page;
}

}  // namespace
}  // namespace reprise
