// The instructions of gpu/cuda/kernels/ptx.cuh, as the PTX manual defines them.

#include "gpu/cuda/kernels/ptx.cuh"

#include <cstring>
#include <limits>

#include "gpu/cuda/bf16.hpp"
#include "schema/error.hpp"
#include "tests/gpu/emulation/emulation.hpp"

namespace reprise::cuda {
namespace {

using emulation::Fault;
using emulation::Lanes;
using MatrixRow = std::array<uint16_t, 8>;

void ensure_aligned(const void* address) {
  ensure(reinterpret_cast<uintptr_t>(address) % 16 == 0, "16 bytes are aligned to 16");
}

template <bool Transposed>
struct MatrixLoad {
  MatrixRow row;
  Fragment loaded;

  static void perform(const Lanes<MatrixLoad>& lanes) {
    for (size_t lane = 0; lane < 32; ++lane) {
      for (size_t matrix = 0; matrix < 4; ++matrix) {
        uint32_t pair = 0;
        for (size_t i = 0; i < 2; ++i) {
          const size_t row = lane / 4;
          const size_t column = lane % 4 * 2 + i;
          const uint32_t element =
              Transposed ? lanes[matrix * 8 + column]->row[row] : lanes[matrix * 8 + row]->row[column];
          pair |= element << 16 * i;
        }
        lanes[lane]->loaded[matrix] = pair;
      }
    }
  }

  static Fragment from(const void* address) {
    ensure_aligned(address);
    MatrixLoad own;
    std::memcpy(&own.row, address, sizeof own.row);
    emulation::warp_collective(own);
    return own.loaded;
  }
};

/// mma.m16n8k16, in the manual's names.
struct MatrixProduct {
  std::array<Bf16, 8> a;
  std::array<Bf16, 4> b;
  Sums c;

  static auto operands_of(const Lanes<MatrixProduct>& lanes) {
    std::array<std::array<float, 16>, 16> left;
    std::array<std::array<float, 8>, 16> right;
    for (size_t lane = 0; lane < 32; ++lane) {
      const size_t group_id = lane >> 2;
      const size_t thread_in_group = lane % 4;
      for (size_t i = 0; i < 8; ++i) {
        const size_t row = i < 2 || (i >= 4 && i < 6) ? group_id : group_id + 8;
        left[row][thread_in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0)] = to_float(lanes[lane]->a[i]);
      }
      for (size_t i = 0; i < 4; ++i) {
        right[thread_in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group_id] = to_float(lanes[lane]->b[i]);
      }
    }
    return std::pair(left, right);
  }

  static void perform(const Lanes<MatrixProduct>& lanes) {
    const auto [left, right] = operands_of(lanes);
    std::array<std::array<float, 8>, 16> product{};
    for (size_t row = 0; row < 16; ++row) {
      for (size_t k = 0; k < 16; ++k) {
        for (size_t column = 0; column < 8; ++column) product[row][column] += left[row][k] * right[k][column];
      }
    }
    for (size_t lane = 0; lane < 32; ++lane) {
      for (size_t i = 0; i < 4; ++i)
        lanes[lane]->c[i] += product[(lane >> 2) + (i >= 2 ? 8 : 0)][lane % 4 * 2 + (i & 1)];
    }
  }
};

uint32_t bits_of(float value) {
  return std::isnan(value) ? 0x7fff : static_cast<uint32_t>(to_bf16(value));
}

}  // namespace

std::byte* dynamic_shared_memory() {
  return emulation::thread_context.shared_memory;
}

uint32_t pack_pair(float low, float high) {
  return bits_of(high) << 16 | bits_of(low);
}

float power_of_two(float exponent) {
  const float power =
      std::exp2(emulation::machine().fault == Fault::steep_exponential ? 1.1F * exponent : exponent);
  return power < std::numeric_limits<float>::min() ? 0 : power;
}

void copy_async(void* shared, const void* global, bool wanted) {
  ensure_aligned(shared);
  ensure_aligned(global);
  std::array<std::byte, 16> bytes{};
  if (wanted) std::memcpy(bytes.data(), global, bytes.size());
  emulation::defer_copy(shared, bytes);
}

void await_copies() {
  emulation::complete_copies();
}

Fragment load_matrices(const void* row) {
  return MatrixLoad<false>::from(row);
}

Fragment load_matrices_transposed(const void* row) {
  return MatrixLoad<true>::from(row);
}

void multiply_add(Sums& sums, const Fragment& left, uint32_t right_top, uint32_t right_bottom) {
  if (emulation::machine().fault == Fault::swapped_fragments) std::swap(right_top, right_bottom);
  MatrixProduct own{std::bit_cast<std::array<Bf16, 8>>(left),
                    std::bit_cast<std::array<Bf16, 4>>(std::array{right_top, right_bottom}), sums};
  emulation::warp_collective(own);
  sums = own.c;
}

}  // namespace reprise::cuda
