#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "actors/shard/tuning.hpp"

namespace reprise {

/// A pool of buffers for block copies. A shard runs on each of the scheduler's threads in turn, and malloc
/// keeps each thread's peak, which would add up to several times the shard's size. It must be owned by a
/// `shared_ptr`, since each copy keeps it alive.
class BlockMemory : public std::enable_shared_from_this<BlockMemory> {
 public:
  /// The copy may be dropped on any thread.
  std::shared_ptr<const std::byte> copy_of(std::span<const std::byte> bytes) {
    Buffer buffer = take(bytes.size());
    std::ranges::copy(bytes, buffer.memory.get());
    return {buffer.memory.release(), [self = shared_from_this(), size = bytes.size()](std::byte* memory) {
              self->keep({decltype(Buffer::memory)(memory), size});
            }};
  }

 private:
  struct Buffer {
    std::unique_ptr<std::byte[]> memory;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it
    size_t bytes = 0;
  };

  Buffer take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto spare = std::ranges::find(spares_, bytes, &Buffer::bytes);
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    if (spare == spares_.end()) return {std::make_unique_for_overwrite<std::byte[]>(bytes), bytes};
    Buffer buffer = std::move(*spare);
    spares_.erase(spare);
    spare_bytes_ -= bytes;
    return buffer;
  }

  void keep(Buffer buffer) {
    const std::scoped_lock lock(mutex_);
    spare_bytes_ += buffer.bytes;
    spares_.push_back(std::move(buffer));
    while (spares_.size() > tuning::shard_spare_blocks || spare_bytes_ > tuning::shard_spare_bytes) {
      spare_bytes_ -= spares_.front().bytes;
      spares_.pop_front();
    }
  }

  std::mutex mutex_;
  /// The oldest first.
  std::deque<Buffer> spares_;
  size_t spare_bytes_ = 0;
};

}  // namespace reprise
