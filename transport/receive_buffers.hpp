#pragma once

#include <map>
#include <mutex>

#include "transport/bulk.hpp"

namespace reprise {

/// A registry of the buffers that a node's actors have reserved for expected transfers. It holds weak
/// references, so an actor that gives up has nothing to cancel. Thread-safe.
class ReceiveBuffers {
 public:
  ReceiveBufferId add(const Bulk& memory) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [](const auto& entry) { return entry.second.owner.expired(); });
    const ReceiveBufferId receive_buffer{++last_id_};
    entries_.emplace(receive_buffer, Entry{memory.owner_, memory.addresses(), memory.place()});
    return receive_buffer;
  }

  /// Removes the buffer and returns its first `bytes`. An empty `Bulk` if it is unknown, too small or freed.
  Bulk take(ReceiveBufferId receive_buffer, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.extract(receive_buffer);
    if (!found || bytes > found.mapped().addresses.size()) return {};
    const auto& [owner, addresses, place] = found.mapped();
    if (auto alive = owner.lock()) return {std::move(alive), addresses.first(bytes), place};
    return {};
  }

 private:
  struct Entry {
    std::weak_ptr<void> owner;
    std::span<std::byte> addresses;
    Bulk::Place place;
  };

  std::mutex mutex_;
  std::map<ReceiveBufferId, Entry> entries_;
  uint64_t last_id_ = 0;
};

}  // namespace reprise
