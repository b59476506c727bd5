// Built with -mavx2, so it includes nothing whose inline functions the linker could share with other files.
#include "schema/util/hash_avx2.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace reprise {

uint64_t stable_hash_avx2(const char* bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace reprise
