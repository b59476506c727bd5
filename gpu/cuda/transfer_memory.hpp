#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "gpu/cuda/runtime.hpp"
#include "gpu/cuda/tuning.hpp"
#include "gpu/engine.hpp"

namespace reprise::cuda {

/// How much memory an engine with such a pool keeps for blocks on their way to and from peers.
constexpr size_t transfer_bytes(size_t pool_bytes) {
  return std::min(tuning::cuda_transfer_bytes, pool_bytes);
}

/// A pool of transfer memory for a model's engines. A released buffer is kept for the next engine and not
/// freed: a peer may still have it mapped, and UCX, which does not see it freed, would use its old
/// registration for the next allocation at that address. Thread-safe.
class TransferBuffers : public std::enable_shared_from_this<TransferBuffers> {
 public:
  explicit TransferBuffers(uint32_t gpu) : gpu_(gpu) {}
  ~TransferBuffers();

  /// Any thread may release the memory.
  DeviceTransfers::Memory take(size_t bytes);
  /// What such a `take` would need of the GPU's free memory.
  size_t bytes_to_allocate(size_t bytes) const;

 private:
  uint32_t gpu_;
  mutable std::mutex mutex_;
  /// By size.
  std::multimap<size_t, Buffer> idle_;
};

/// Hashes pages in transfer memory, on a stream of its own.
class PageDigester {
 public:
  PageDigester(std::span<std::byte> memory, size_t page_bytes);

  /// As `DeviceTransfers::receive`, but it returns when the digests are there.
  void receive(const std::byte* from, std::span<std::byte> into, std::span<uint64_t> digests) const;

 private:
  std::span<std::byte> memory_;
  size_t page_bytes_;
  Buffer digests_;
  Stream stream_;
  Event done_;
};

}  // namespace reprise::cuda
