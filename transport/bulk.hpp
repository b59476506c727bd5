#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace reprise {

/// A large buffer that travels beside a message without being copied. Copies share it, and it goes back to
/// its pool with the last of them. It must not be written to once it has been sent.
class Bulk {
 public:
  Bulk() = default;
  /// `owner` keeps `bytes` alive.
  Bulk(std::shared_ptr<void> owner, std::span<std::byte> bytes) : owner_(std::move(owner)), bytes_(bytes) {}

  static Bulk on_heap(size_t size) {
    auto memory = std::make_shared_for_overwrite<std::byte[]>(size);  // NOLINT(modernize-avoid-c-arrays)
    const std::span bytes(memory.get(), size);
    return {std::move(memory), bytes};
  }

  explicit operator bool() const { return owner_ != nullptr; }
  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> owner_;
  std::span<std::byte> bytes_;
};

}  // namespace reprise
