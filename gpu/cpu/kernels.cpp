#include "gpu/cpu/kernels.hpp"

#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "gpu/cpu/simd/targets.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// These have no include guards, and each may use those before it.
// clang-format off
#include "gpu/cpu/simd/vectors.hpp"
#include "gpu/cpu/simd/integers.hpp"
#include "gpu/cpu/simd/panels.hpp"
#include "gpu/cpu/simd/matmul.hpp"
#include "gpu/cpu/simd/operands.hpp"
#include "gpu/cpu/simd/codes.hpp"
#include "gpu/cpu/simd/block_reader.hpp"
#include "gpu/cpu/simd/quantized_matmul.hpp"
#include "gpu/cpu/simd/rows.hpp"
#include "gpu/cpu/simd/kv_heads.hpp"
#include "gpu/cpu/simd/attention.hpp"
#include "gpu/cpu/simd/gates.hpp"
#include "gpu/cpu/simd/delta_net.hpp"
// clang-format on

namespace reprise::cpu::HWY_NAMESPACE {

void add_if_supported(std::vector<Kernels>& supported) {
#if HWY_TARGET == HWY_NEON_BF16
  // Highway would also ask for bf16, which no kernel uses, and which conda-forge's build of it cannot detect.
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0) return;
#elif !HWY_ARCH_ARM_A64
  if ((hwy::SupportedTargets() & HWY_TARGET) == 0) return;
#endif
  supported.push_back({
      .instruction_set = target_name(),
      .add_input_shares = add_input_shares,
      .pack_weights = pack_weights,
      .input_bytes = input_bytes,
      .pack_input = pack_input,
      .multiply = multiply,
      .add_weights = add_weights,
      .store_kv = store_kv,
      .pack_query = pack_query,
      .attend = attend,
      .merge = merge,
      .finish_attention = finish_attention,
      .convolve = convolve,
      .set_length = set_length,
      .delta_rule = delta_rule,
      .normalize = normalize,
      .rotate = rotate,
      .add = add,
      .scale = scale,
      .gate = gate,
      .gate_row = gate_row,
      .soft_cap = soft_cap,
      .sanitize_logits = sanitize_logits,
      .exponentiate = exponentiate,
  });
}

}  // namespace reprise::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace reprise::cpu {

const std::vector<Kernels>& supported_kernels() {
  static const std::vector<Kernels> kernels = [] {
    std::vector<Kernels> supported;
#if HWY_TARGETS & HWY_AVX3_DL
    N_AVX3_DL::add_if_supported(supported);
#endif
#if HWY_TARGETS & HWY_AVX2
    N_AVX2::add_if_supported(supported);
#endif
#if HWY_TARGETS & HWY_NEON_BF16
    N_NEON_BF16::add_if_supported(supported);
#endif
#if !(HWY_STATIC_TARGET & (HWY_AVX3_DL | HWY_AVX2 | HWY_NEON_BF16))
    HWY_STATIC_DISPATCH(add_if_supported)(supported);
#endif
    return supported;
  }();
  return kernels;
}

}  // namespace reprise::cpu
#endif
