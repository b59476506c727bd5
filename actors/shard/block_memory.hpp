#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>

namespace reprise {

/// A pool of buffers for block copies. A shard runs on each of the scheduler's threads in turn, and malloc
/// keeps each thread's peak, which would add up to several times the shard's size. It must be owned by a
/// `shared_ptr`, since each copy keeps it alive.
class BlockMemory : public std::enable_shared_from_this<BlockMemory> {
 public:
  /// The copy may be dropped on any thread.
  std::shared_ptr<const std::byte> copy_of(std::span<const std::byte> bytes);

 private:
  struct Buffer {
    std::unique_ptr<std::byte[]> memory;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it
    size_t bytes = 0;
  };

  Buffer take(size_t bytes);
  void keep(Buffer buffer);

  std::mutex mutex_;
  /// The oldest first.
  std::deque<Buffer> spares_;
  size_t spare_bytes_ = 0;
};

}  // namespace reprise
