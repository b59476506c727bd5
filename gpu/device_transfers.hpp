#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace reprise {

enum class Page : uint32_t;

/// The interface for sending pages from GPU to GPU, bypassing host memory. `Engine`'s rules apply to it.
///
/// A digest is a hash of one page's bytes, computed on the device, and the same on every engine of a format.
class DeviceTransfers {
 public:
  /// Device memory, which the host must not access. `owner` keeps it alive, even after the engine.
  struct Memory {
    std::shared_ptr<void> owner;
    std::span<std::byte> addresses;
  };

  virtual ~DeviceTransfers() = default;

  /// Device memory beside the pool, which the caller divides. `Engine::write_pages` copies from it too.
  virtual Memory memory() const = 0;

  /// Copies pages end to end into a part of `memory`, and gives a digest of each.
  virtual void gather(std::vector<Page> pages, std::span<std::byte> into, std::span<uint64_t> digests,
                      std::function<void()> done) = 0;
  /// Copies pages into `into`, a part of `memory`, and gives a digest of each. `from` is either `into`
  /// itself, so that nothing is copied, or in the `memory` of another engine of this format and this process.
  virtual void receive(const std::byte* from, std::span<std::byte> into, std::span<uint64_t> digests,
                       std::function<void()> done) = 0;
};

}  // namespace reprise
