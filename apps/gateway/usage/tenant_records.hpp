#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <ranges>
#include <set>
#include <utility>

namespace reprise {

/// An LRU cache of records for each tenant, under one memory budget. Over the budget, the tenant with the
/// most bytes loses its least recently updated record, so one tenant's flood does not evict another's.
///
/// A `Record` says how much it holds on the heap with `heap_bytes()`.
template <class Key, class Record>
class TenantRecords {
 public:
  explicit TenantRecords(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  /// Null if the tenant has none under that key.
  const Record* find(uint64_t tenant, const Key& key) const {
    const auto state = tenants_.find(tenant);
    if (state == tenants_.end()) return nullptr;
    const auto found = state->second.by_key.find(key);
    return found == state->second.by_key.end() ? nullptr : &found->second->record;
  }

  /// Pointers to a tenant's records, most recently updated first.
  auto records_of(uint64_t tenant) const {
    static const std::list<Entry> none;
    const auto state = tenants_.find(tenant);
    return (state == tenants_.end() ? none : state->second.entries) |
           std::views::transform([](const Entry& entry) { return &entry.record; });
  }

  /// Calls `change` on the record, creating it if needed.
  void update(uint64_t tenant, const Key& key, std::invocable<Record&> auto change) {
    TenantState& state = tenants_[tenant];
    const auto [found, is_new] = state.by_key.try_emplace(key);
    if (is_new) found->second = state.entries.insert(state.entries.begin(), {key});
    state.entries.splice(state.entries.begin(), state.entries, found->second);
    Entry& entry = state.entries.front();
    change(entry.record);
    resize(tenant, state, entry, sizeof(Entry) + node_bytes + entry.record.heap_bytes());
    while (bytes_ > budget_bytes_) drop_oldest_of(by_bytes_.rbegin()->second);
  }

  size_t bytes() const { return bytes_; }

 private:
  /// The overhead of a record's list and map nodes, including the allocator's.
  static constexpr size_t node_bytes = 96 + sizeof(Key);

  struct Entry {
    Key key;
    Record record;
    size_t bytes = 0;
  };

  struct TenantState {
    std::list<Entry> entries;
    std::map<Key, typename std::list<Entry>::iterator> by_key;
    size_t bytes = 0;
  };

  void resize(uint64_t tenant, TenantState& state, Entry& entry, size_t bytes) {
    if (bytes == entry.bytes) return;
    by_bytes_.erase({state.bytes, tenant});
    state.bytes += bytes - entry.bytes;
    bytes_ += bytes - std::exchange(entry.bytes, bytes);
    if (state.bytes > 0) by_bytes_.emplace(state.bytes, tenant);
  }

  void drop_oldest_of(uint64_t tenant) {
    TenantState& state = tenants_.at(tenant);
    resize(tenant, state, state.entries.back(), 0);
    state.by_key.erase(state.entries.back().key);
    state.entries.pop_back();
    if (state.entries.empty()) tenants_.erase(tenant);
  }

  size_t budget_bytes_;
  size_t bytes_ = 0;
  std::map<uint64_t, TenantState> tenants_;
  /// Each tenant's bytes, and the tenant.
  std::set<std::pair<size_t, uint64_t>> by_bytes_;
};

}  // namespace reprise
