#pragma once

#include <cstddef>
#include <cstdint>

namespace reprise {

/// `stable_hash`, for a processor that has AVX2. Packaged builds of xxHash use only SSE2.
uint64_t stable_hash_avx2(const char* bytes, size_t size, uint64_t seed);

}  // namespace reprise
