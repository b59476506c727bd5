#include "actors/shard/block_memory.hpp"

#include <algorithm>

#include "actors/shard/tuning.hpp"

namespace reprise {

std::shared_ptr<const std::byte> BlockMemory::copy_of(std::span<const std::byte> bytes) {
  Buffer buffer = take(bytes.size());
  std::ranges::copy(bytes, buffer.memory.get());
  return {buffer.memory.release(), [self = shared_from_this(), size = bytes.size()](std::byte* memory) {
            self->keep({decltype(Buffer::memory)(memory), size});
          }};
}

BlockMemory::Buffer BlockMemory::take(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto spare = std::ranges::find(spares_, bytes, &Buffer::bytes);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  if (spare == spares_.end()) return {std::make_unique_for_overwrite<std::byte[]>(bytes), bytes};
  Buffer buffer = std::move(*spare);
  spares_.erase(spare);
  spare_bytes_ -= bytes;
  return buffer;
}

void BlockMemory::keep(Buffer buffer) {
  const std::scoped_lock lock(mutex_);
  spare_bytes_ += buffer.bytes;
  spares_.push_back(std::move(buffer));
  while (spares_.size() > tuning::shard_spare_blocks || spare_bytes_ > tuning::shard_spare_bytes) {
    spare_bytes_ -= spares_.front().bytes;
    spares_.pop_front();
  }
}

}  // namespace reprise
