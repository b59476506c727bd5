#include "transport/receive_buffers.hpp"

namespace reprise {

ReceiveBufferId ReceiveBuffers::add(const Bulk& memory) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.owner.expired(); });
  const ReceiveBufferId landing{++last_id_};
  entries_.emplace(landing, Entry{memory.owner_, memory.addresses(), memory.place()});
  return landing;
}

Bulk ReceiveBuffers::take(ReceiveBufferId landing, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.extract(landing);
  if (!found || bytes > found.mapped().addresses.size()) return {};
  const auto& [owner, addresses, place] = found.mapped();
  if (auto alive = owner.lock()) return {std::move(alive), addresses.first(bytes), place};
  return {};
}

}  // namespace reprise
