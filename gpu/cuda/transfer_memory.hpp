#pragma once

#include <algorithm>
#include <span>

#include "gpu/cuda/runtime.hpp"
#include "gpu/engine.hpp"
#include "schema/tuning.hpp"

namespace reprise::cuda {

/// How much memory an engine with such a pool keeps for blocks on their way to and from peers.
constexpr size_t transfer_bytes(size_t pool_bytes) {
  return std::min(tuning::cuda_transfer_bytes, pool_bytes);
}

/// Its last owner may be any thread.
DeviceTransfers::Memory allocate_transfer_memory(uint32_t gpu, size_t bytes);

/// Hashes pages in transfer memory, on a stream of its own.
class PageDigester {
 public:
  PageDigester(std::span<std::byte> memory, size_t page_bytes);

  /// As `DeviceTransfers::take_in`, but it returns when the digests are there.
  void take_in(const std::byte* from, std::span<std::byte> into, std::span<uint64_t> digests) const;

 private:
  std::span<std::byte> memory_;
  size_t page_bytes_;
  Buffer digests_;
  Stream stream_;
  Event done_;
};

}  // namespace reprise::cuda
