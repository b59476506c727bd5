#include "schema/ids.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <utility>

#include "schema/util/hash_avx2.hpp"

namespace reprise {

std::string to_string(CallId call) {
  return fmt::format("{:016x}", std::to_underlying(call));
}

uint64_t stable_hash(std::string_view bytes, uint64_t seed) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return stable_hash_avx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t stable_hash(uint64_t value, uint64_t seed) {
  return XXH3_64bits_withSeed(&value, sizeof value, seed);
}

}  // namespace reprise
