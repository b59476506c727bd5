#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "transport/bulk.hpp"

namespace reprise {

/// A first-fit allocator of `Bulk` buffers from one mapping, which a NIC can register once. Untouched pages
/// use no memory. Thread-safe. It must be owned by a `shared_ptr`, since each buffer keeps it alive.
class BulkPool : public std::enable_shared_from_this<BulkPool> {
 public:
  /// `on_freed` is called, on any thread, at the first release after an allocation has failed.
  explicit BulkPool(size_t bytes, std::function<void()> on_freed = {});
  /// Allocates from `memory`, which may be on a device.
  explicit BulkPool(Bulk memory, std::function<void()> on_freed = {});

  /// An empty `Bulk` if there is no room.
  Bulk try_allocate(size_t bytes);

  std::span<std::byte> memory() const { return memory_.addresses(); }
  bool contains(const Bulk& bulk) const;

 private:
  void release(size_t offset, size_t bytes);

  Bulk memory_;
  std::function<void()> on_freed_;
  std::mutex mutex_;
  /// The size of each free range, by its offset. Adjacent ranges are merged.
  std::map<size_t, size_t> free_;
  bool has_failed_ = false;
};

}  // namespace reprise
