#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <ranges>
#include <set>
#include <utility>

namespace reprise {

/// Tenants' records, within one budget of memory. Past it, the tenant that holds the most loses the record
/// that it changed longest ago, so one tenant's flood does not wipe out another's records.
///
/// A `Record` says how much it holds on the heap with `heap_bytes()`.
template <class Key, class Record>
class TenantRecords {
 public:
  explicit TenantRecords(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  /// Null if the tenant has none under that key.
  const Record* find(uint64_t tenant, const Key& key) const {
    const auto holding = holdings_.find(tenant);
    if (holding == holdings_.end()) return nullptr;
    const auto found = holding->second.by_key.find(key);
    return found == holding->second.by_key.end() ? nullptr : &found->second->record;
  }

  /// Pointers to a tenant's records, the last to change first.
  auto records_of(uint64_t tenant) const {
    static const std::list<Entry> none;
    const auto holding = holdings_.find(tenant);
    return (holding == holdings_.end() ? none : holding->second.entries) |
           std::views::transform([](const Entry& entry) { return &entry.record; });
  }

  /// Calls `change` with the record, which is a new one if need be.
  void update(uint64_t tenant, const Key& key, std::invocable<Record&> auto change) {
    Holding& holding = holdings_[tenant];
    const auto [found, is_new] = holding.by_key.try_emplace(key);
    if (is_new) found->second = holding.entries.insert(holding.entries.begin(), {key});
    holding.entries.splice(holding.entries.begin(), holding.entries, found->second);
    Entry& entry = holding.entries.front();
    change(entry.record);
    resize(tenant, holding, entry, sizeof(Entry) + node_bytes + entry.record.heap_bytes());
    while (bytes_ > budget_bytes_) drop_oldest_of(by_bytes_.rbegin()->second);
  }

  size_t bytes() const { return bytes_; }

 private:
  /// What the list's and the map's nodes add to a record, with the allocator's own.
  static constexpr size_t node_bytes = 96 + sizeof(Key);

  struct Entry {
    Key key;
    Record record;
    size_t bytes = 0;
  };

  struct Holding {
    std::list<Entry> entries;
    std::map<Key, typename std::list<Entry>::iterator> by_key;
    size_t bytes = 0;
  };

  void resize(uint64_t tenant, Holding& holding, Entry& entry, size_t bytes) {
    if (bytes == entry.bytes) return;
    by_bytes_.erase({holding.bytes, tenant});
    holding.bytes += bytes - entry.bytes;
    bytes_ += bytes - std::exchange(entry.bytes, bytes);
    if (holding.bytes > 0) by_bytes_.emplace(holding.bytes, tenant);
  }

  void drop_oldest_of(uint64_t tenant) {
    Holding& holding = holdings_.at(tenant);
    resize(tenant, holding, holding.entries.back(), 0);
    holding.by_key.erase(holding.entries.back().key);
    holding.entries.pop_back();
    if (holding.entries.empty()) holdings_.erase(tenant);
  }

  size_t budget_bytes_;
  size_t bytes_ = 0;
  std::map<uint64_t, Holding> holdings_;
  /// Each tenant's bytes, and the tenant.
  std::set<std::pair<size_t, uint64_t>> by_bytes_;
};

}  // namespace reprise
