#include "schema/blocks.hpp"

#include <utility>

#include "schema/ids.hpp"

namespace reprise {

uint64_t block_checksum(const BlockAddress& address, std::span<const std::byte> bytes) {
  const uint64_t name =
      stable_hash(address.key.low, stable_hash(address.key.high, std::to_underlying(address.format)));
  return stable_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, name);
}

void ChangeLog::note(const BlockKey& key, bool stored) {
  if (stored_.try_emplace(key, stored).second) {
    order_.push_back(key);
  } else {
    stored_.erase(key);
  }
}

BlockChanges ChangeLog::take(FormatId format, Tier tier) {
  BlockChanges changes{format, tier};
  for (const BlockKey& key : std::exchange(order_, {})) {
    if (const auto change = stored_.extract(key))
      (change.mapped() ? changes.stored : changes.removed).push_back(key);
  }
  return changes;
}

}  // namespace reprise
