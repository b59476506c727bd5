#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstddef>
#include <cstdint>

/// The instructions that CUDA C++ has no intrinsics for. The tests' emulation defines them again, from the
/// PTX manual, so this is the only device code that it does not run.
namespace reprise::cuda {

/// A lane's share of a 16 x 16 matrix of bf16, as four 8 x 8 matrices, and of a 16 x 8 matrix of sums. Of
/// each 8 x 8, it has two neighbours: row `lane / 4`, from column `lane % 4 * 2`.
using Fragment = std::array<uint32_t, 4>;
using Sums = std::array<float, 4>;

__device__ std::byte* dynamic_shared_memory();
/// Rounds both to bf16.
__device__ uint32_t pack_pair(float low, float high);
/// Good to two units in the last place, and 0 where the result is subnormal.
__device__ float power_of_two(float exponent);

/// Starts to copy 16 bytes to shared memory, or zeros if they are not `wanted`.
__device__ void copy_async(void* shared, const void* global, bool wanted);
/// Waits for the copies that this thread started.
__device__ void await_copies();

/// Lane `i` names row `i % 8` of matrix `i / 8`: 16 bytes of shared memory.
__device__ Fragment load_matrices(const void* row);
__device__ Fragment load_matrices_transposed(const void* row);
/// `sums += left * right`, on the tensor cores. `right` is 16 x 8, given as its two halves, each transposed.
__device__ void multiply_add(Sums& sums, const Fragment& left, uint32_t right_top, uint32_t right_bottom);

#ifdef __CUDACC__

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ inline std::byte* dynamic_shared_memory() {
  extern __shared__ __align__(128) std::byte memory[];
  return memory;
}

__device__ inline uint32_t pack_pair(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ inline float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

__device__ inline void copy_async(void* shared, const void* global, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(shared)), "l"(__cvta_generic_to_global(global)), "r"(wanted ? 16 : 0)
               : "memory");
}

__device__ inline void await_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

__device__ inline Fragment load_matrices(const void* row) {
  Fragment loaded;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(loaded[0]), "=r"(loaded[1]), "=r"(loaded[2]), "=r"(loaded[3])
               : "r"(shared_address(row))
               : "memory");
  return loaded;
}

__device__ inline Fragment load_matrices_transposed(const void* row) {
  Fragment loaded;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(loaded[0]), "=r"(loaded[1]), "=r"(loaded[2]), "=r"(loaded[3])
               : "r"(shared_address(row))
               : "memory");
  return loaded;
}

__device__ inline void multiply_add(Sums& sums, const Fragment& left, uint32_t right_top,
                                    uint32_t right_bottom) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_top), "r"(right_bottom));
}

#endif

}  // namespace reprise::cuda
