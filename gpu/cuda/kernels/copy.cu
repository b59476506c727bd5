// A copy that needs no copy engine.

#include "gpu/cuda/kernels/common.cuh"

namespace reprise::cuda {
namespace {

using CopyUnit = Pack<uint32_t, copy_unit_bytes / sizeof(uint32_t)>;
constexpr uint32_t copy_threads = 256;

/// A thread for each unit, so that all the reads cross the bus at once.
__global__ void copy_unit(const CopyUnit* from, CopyUnit* to, uint32_t units) {
  const uint32_t unit = blockIdx.x * copy_threads + threadIdx.x;
  if (unit < units) to[unit] = from[unit];
}

}  // namespace

void copy_by_kernel(StreamHandle stream, const std::byte* from, std::byte* to, size_t bytes) {
  const auto units = static_cast<uint32_t>(bytes / copy_unit_bytes);
  launch(stream, copy_unit, {divide_up(units, copy_threads), copy_threads},
         reinterpret_cast<const CopyUnit*>(from), reinterpret_cast<CopyUnit*>(to), units);
}

}  // namespace reprise::cuda
