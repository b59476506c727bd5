#include "transport/receive_buffers.hpp"

namespace reprise {

ReceiveBufferId ReceiveBuffers::add(const Bulk& memory) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.owner.expired(); });
  const ReceiveBufferId receive_buffer{++last_id_};
  entries_.emplace(receive_buffer, Entry{memory.owner_, memory.addresses(), memory.place()});
  return receive_buffer;
}

Bulk ReceiveBuffers::take(ReceiveBufferId receive_buffer, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.extract(receive_buffer);
  if (!found || bytes > found.mapped().addresses.size()) return {};
  const auto& [owner, addresses, place] = found.mapped();
  if (auto alive = owner.lock()) return {std::move(alive), addresses.first(bytes), place};
  return {};
}

}  // namespace reprise
