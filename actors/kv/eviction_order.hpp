#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "actors/kv/tuning.hpp"
#include "schema/claim.hpp"
#include "schema/error.hpp"
#include "schema/util/run_set.hpp"

namespace reprise {

/// The eviction policy for a tier's unused blocks. Every tier uses it, so they all keep the same things.
///
/// It evicts from the tenant that holds most for its weight, so none can push another below its share. Within
/// that tenant, the block whose claim ends first goes first, and the tail of a chain before its head.
template <class Item>
class EvictionOrder {
 public:
  /// `capacity` is the tier's size, in the unit of the items' sizes.
  explicit EvictionOrder(size_t capacity) : capacity_(capacity) {}

  size_t size() const { return items_; }

  void insert(const Item& item, const EvictionRank& rank, size_t size = 1) {
    Account& account = accounts_[rank.claim.tenant];
    account.weight = std::max<uint16_t>(rank.claim.weight, 1);
    account.limit = static_cast<double>(capacity_) * rank.claim.cache_share;
    account.held += size;
    ensure(account.entries.insert(entry_of(item, rank)), "an item is inserted once");
    if (account.is_over()) {
      over_share_.insert(rank.claim.tenant);
    } else {
      over_share_.erase(rank.claim.tenant);
    }
    ++items_;
  }

  /// Takes the same arguments as the `insert` that it undoes.
  void erase(const Item& item, const EvictionRank& rank, size_t size = 1) {
    const auto account = accounts_.find(rank.claim.tenant);
    ensure(account != accounts_.end() && account->second.entries.erase(entry_of(item, rank)),
           "only an inserted item is erased");
    account->second.held -= size;
    if (!account->second.is_over()) over_share_.erase(account->first);
    if (account->second.entries.empty()) accounts_.erase(account);
    --items_;
  }

  /// Sets how much each tenant has pinned, which also counts against its share.
  void set_in_use(std::map<uint64_t, size_t> by_tenant) { in_use_ = std::move(by_tenant); }

  /// How much of the cache this tenant should not evict, because it is within the shares of other recently
  /// active tenants.
  size_t reserved_for_others(uint64_t tenant, double weight, WallTime now) const {
    double weights = weight;
    for (const auto& [other, account] : accounts_) weights += other == tenant ? 0 : account.weight;
    size_t reserved = 0;
    for (const auto& [other, account] : accounts_) {
      const auto share = static_cast<size_t>(static_cast<double>(capacity_) * account.weight / weights);
      if (other != tenant && account.entries.back().until > now - tuning::agent_retention)
        reserved += std::min(account.held, share - std::min(share, in_use(other)));
    }
    return reserved;
  }

  /// The next item to evict for room, if any.
  std::optional<Item> next(WallTime now) {
    if (accounts_.empty()) return std::nullopt;
    // Choosing a tenant scans them all, so the choice is reused for a few items.
    constexpr size_t streak = 16;
    if (streak_left_ == 0 || !accounts_.contains(victim_tenant_)) {
      const auto pressure = [&](const auto& account) {
        const auto& [tenant, own] = account;
        return std::pair(own.is_stale(now), static_cast<double>(own.held + in_use(tenant)) / own.weight);
      };
      victim_tenant_ = std::ranges::max_element(accounts_, {}, pressure)->first;
      streak_left_ = 1 + std::min(accounts_.size() / streak, streak);
    }
    --streak_left_;
    return accounts_.at(victim_tenant_).entries.front().item;
  }

  /// An item to evict even if there is room, since its tenant is over its `cache_share`.
  std::optional<Item> excess() const {
    if (over_share_.empty()) return std::nullopt;
    return accounts_.at(*over_share_.begin()).entries.front().item;
  }

 private:
  struct Entry {
    WallTime until;
    int64_t height = 0;
    Item item;

    auto operator<=>(const Entry&) const = default;
  };

  struct Account {
    bool is_over() const { return held > 0 && static_cast<double>(held) > limit; }

    /// A share protects no block whose claim ran out long ago.
    bool is_stale(WallTime now) const { return entries.front().until < now - tuning::share_protection; }

    RunSet<Entry> entries;
    size_t held = 0;
    double weight = 1;
    double limit = 0;
  };

  size_t in_use(uint64_t tenant) const {
    const auto found = in_use_.find(tenant);
    return found == in_use_.end() ? 0 : found->second;
  }

  static Entry entry_of(const Item& item, const EvictionRank& rank) {
    return {rank.claim.until, -int64_t{rank.depth}, item};
  }

  size_t capacity_;
  size_t items_ = 0;
  std::map<uint64_t, Account> accounts_;
  std::map<uint64_t, size_t> in_use_;
  std::set<uint64_t> over_share_;
  uint64_t victim_tenant_ = 0;
  size_t streak_left_ = 0;
};

}  // namespace reprise
