#pragma once

// Each target is one more compilation of every kernel, so there are few: AVX-512 with VNNI, AVX2, NEON with
// dot products, and the baseline. The kernels also need vectors whose size is known when compiling.
#define HWY_DISABLED_TARGETS                                                                               \
  (HWY_AVX10_2 | HWY_AVX3_SPR | HWY_AVX3_ZEN4 | HWY_AVX3 | HWY_SSE4 | HWY_SSSE3 | HWY_ALL_SVE | HWY_NEON | \
   HWY_RVV)
