#pragma once

#include <map>
#include <mutex>

#include "transport/bulk.hpp"

namespace reprise {

/// The memory that a node's actors have set aside for transfers that they expect. It does not keep that
/// memory alive, so an actor that gives up has nothing to cancel. Thread-safe.
class ReceiveBuffers {
 public:
  ReceiveBufferId add(const Bulk& memory);
  /// The first `bytes` of it, once. An empty `Bulk` if it is unknown, too small, or has been let go.
  Bulk take(ReceiveBufferId landing, size_t bytes);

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
