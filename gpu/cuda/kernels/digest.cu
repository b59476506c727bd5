// A hash of each page, for blocks that travel from device to device.

#include "gpu/cuda/kernels/common.cuh"
#include "gpu/model/draw.hpp"

namespace reprise::cuda {
namespace {

constexpr uint32_t pack_words = 2;

/// A block for each page.
__global__ void digest_page(Rows<uint64_t> pages, uint64_t* digests) {
  const uint64_t* words = pages[blockIdx.x];
  uint64_t sum = 0;
#pragma unroll 4
  for (uint32_t i = threadIdx.x * pack_words; i < pages.columns; i += blockDim.x * pack_words) {
    const auto pack = load<pack_words>(&words[i]);
    sum += digest_term(pack[0], i) + digest_term(pack[1], i + 1);
  }
  sum = reduce_block(sum, std::plus{});
  if (threadIdx.x == 0) digests[blockIdx.x] = sum;
}

}  // namespace

void digest(StreamHandle stream, Rows<uint64_t> pages, uint64_t* digests) {
  constexpr uint32_t min_thread_words = 8 * pack_words;
  launch(stream, digest_page, {pages.count, threads_for(divide_up(pages.columns, min_thread_words))}, pages,
         digests);
}

}  // namespace reprise::cuda
