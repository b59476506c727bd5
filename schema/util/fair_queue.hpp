#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "schema/ids.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace fairness {

/// A child's name among its siblings, and its weight.
struct Branch {
  uint64_t key = 0;
  double weight = 1;
};

/// The items of one flow, in order.
template <class Item>
class FlowQueue {
 public:
  static constexpr bool is_leaf = true;

  size_t size() const { return items_.size(); }
  size_t size(const Branch*, const Branch*) const { return items_.size(); }

  void push(const Branch*, Item item, bool at_front) {
    at_front ? items_.push_front(std::move(item)) : items_.push_back(std::move(item));
  }

  std::optional<double> take(auto& offer, double /*quantum*/) {
    for (auto item = items_.begin(); item != items_.end(); ++item) {
      if (const std::optional<double> cost = offer(*item)) {
        items_.erase(item);
        return cost;
      }
    }
    return std::nullopt;
  }

  void visit(auto& visitor, double /*quantum*/, bool within_fair_share) const {
    for (const Item& item : items_) {
      if (!visitor(item, within_fair_share)) return;
    }
  }

  void charge(const Branch*, double /*cost*/, double /*quantum*/) {}
  void erase(const Branch*, const Item& item) { items_.erase(std::ranges::find(items_, item)); }
  size_t erase_if(auto& predicate) { return std::erase_if(items_, predicate); }
  const Item& newest_of_heaviest(const Branch*, const Branch*) const { return items_.back(); }

 private:
  std::deque<Item> items_;
};

/// Start-time fair queueing among children: the one with the least weighted service goes next.
template <class Item, class Child>
class Level {
 public:
  static constexpr bool is_leaf = false;

  size_t size() const { return size_; }

  size_t size(const Branch* path, const Branch* end) const {
    if (path == end) return size_;
    const auto found = accounts_.find(path->key);
    return found == accounts_.end() ? 0 : found->second.child.size(path + 1, end);
  }

  void push(const Branch* path, Item item, bool at_front) {
    Account& account = account_of(*path);
    // Idle time earns nothing: a child that wakes starts no earlier than those that kept the queue busy.
    if (!account.is_backlogged) refile(account, std::max(account.place.service, clock_), true);
    account.child.push(path + 1, std::move(item), at_front);
    ++size_;
  }

  std::optional<double> take(auto& offer, double quantum) {
    for (const Place& place : backlogged_) {
      Account& account = accounts_.at(place.key);
      if (const std::optional<double> cost = account.child.take(offer, quantum)) {
        --size_;
        advance_clock(*cost, quantum);
        settle(account, *cost);
        return cost;
      }
    }
    return std::nullopt;
  }

  void visit(auto& visitor, double quantum, bool within_fair_share) const {
    for (const Place& place : backlogged_) {
      const Account& account = accounts_.at(place.key);
      const double lead = (place.service - backlogged_.begin()->service) * account.weight;
      account.child.visit(visitor, quantum, within_fair_share && lead <= quantum);
    }
  }

  void charge(const Branch* path, double cost, double quantum) {
    Account& account = account_of(*path);
    account.child.charge(path + 1, cost, quantum);
    if (!backlogged_.empty()) advance_clock(cost, quantum);
    settle(account, cost);
  }

  void erase(const Branch* path, const Item& item) {
    Account& account = accounts_.at(path->key);
    account.child.erase(path + 1, item);
    --size_;
    if (account.child.size() == 0) settle(account, 0);
  }

  size_t erase_if(auto& predicate) {
    const size_t before = size_;
    for (auto place = backlogged_.begin(); place != backlogged_.end();) {
      Account& account = accounts_.at((place++)->key);
      size_ -= account.child.erase_if(predicate);
      if (account.child.size() == 0) settle(account, 0);
    }
    return before - size_;
  }

  /// Follows `path` as far as it goes, and then the children that have most items for their weight.
  const Item& newest_of_heaviest(const Branch* path, const Branch* end) const {
    if (path != end) return accounts_.at(path->key).child.newest_of_heaviest(path + 1, end);
    const auto weighted_size = [&](const Place& place) {
      const Account& account = accounts_.at(place.key);
      return static_cast<double>(account.child.size()) / account.weight;
    };
    const Place heaviest = std::ranges::max(backlogged_ | std::views::reverse, {}, weighted_size);
    return accounts_.at(heaviest.key).child.newest_of_heaviest(end, end);
  }

 private:
  struct Place {
    double service = 0;
    /// Breaks ties in the order of arrival.
    uint64_t turn = 0;
    uint64_t key = 0;

    auto operator<=>(const Place&) const = default;
  };

  struct Account {
    Place place;
    bool is_backlogged = false;
    double weight = 1;
    Child child;
  };

  Account& account_of(const Branch& branch) {
    const auto [found, is_new] = accounts_.try_emplace(branch.key);
    Account& account = found->second;
    account.weight = branch.weight;
    if (is_new) idle_.insert(account.place = {first_start_, next_turn_++, branch.key});
    return account;
  }

  void advance_clock(double cost, double quantum) {
    const double min_service = backlogged_.begin()->service;
    clock_ = std::max(clock_, min_service);
    first_start_ = std::max(first_start_, clock_);
    // A client can invent flows. If each started level with the least served, a stream of new flows would
    // starve the old ones. So the start for new flows advances by each waiting flow's share of this work.
    if constexpr (Child::is_leaf) {
      const double owed = cost / static_cast<double>(backlogged_.size() + 1);
      first_start_ = std::max(first_start_, std::min(first_start_ + owed, min_service + quantum + cost));
    }
  }

  void refile(Account& account, double service, bool is_backlogged) {
    auto node = (account.is_backlogged ? backlogged_ : idle_).extract(account.place);
    account.place = node.value() = Place{service, next_turn_++, account.place.key};
    account.is_backlogged = is_backlogged;
    (is_backlogged ? backlogged_ : idle_).insert(std::move(node));
  }

  /// An emptied child keeps its account, so that pausing does not clear a debt. Past the limit, the one that
  /// owes least is forgotten.
  void settle(Account& account, double cost) {
    refile(account, account.place.service + cost / account.weight, account.child.size() > 0);
    if (idle_.size() > tuning::remembered_idle_flows)
      accounts_.erase(idle_.extract(idle_.begin()).value().key);
  }

  std::unordered_map<uint64_t, Account> accounts_;
  std::set<Place> backlogged_;
  std::set<Place> idle_;
  /// Where a child starts when it wakes, and when it is new.
  double clock_ = 0;
  double first_start_ = 0;
  uint64_t next_turn_ = 0;
  size_t size_ = 0;
};

}  // namespace fairness

/// A hierarchical weighted fair queue. Tenants, the classes within a tenant, and the flows within a class
/// each get their share of whatever unit the caller charges in. It only orders: the caller dispatches, and
/// sets the bounds.
///
/// A flow is within its fair share while it, its class and its tenant each lead their least served waiting
/// sibling by at most `quantum`. A caller may serve those in any order that it likes, and shares still hold.
template <class Item>
class FairQueue {
 public:
  explicit FairQueue(double quantum = 0) : quantum_(quantum) {}

  size_t size() const { return tenants_.size(); }
  size_t size(const Flow& flow) const { return size_within(flow, 3); }
  size_t size_of_tenant(const Flow& flow) const { return size_within(flow, 1); }
  bool empty() const { return size() == 0; }

  void push(const Flow& flow, Item item) { tenants_.push(path_of(flow).data(), std::move(item), false); }
  /// For unfinished work, which goes before the rest of its flow.
  void put_back(const Flow& flow, Item item) { tenants_.push(path_of(flow).data(), std::move(item), true); }

  /// Shows the items to `offer`, the most deserving first, until it answers with a cost. That item, which
  /// `offer` may have moved from, is removed and its flow is charged. `offer` must not change the queue.
  bool take(auto&& offer) { return tenants_.take(offer, quantum_).has_value(); }

  /// Shows `visitor` each item, in the same order, and whether its flow is within its fair share. An answer
  /// of false skips the rest of that flow.
  void visit(auto&& visitor) const { tenants_.visit(visitor, quantum_, true); }
  /// For work that is served out of turn, or whose cost is known later. A negative cost is a refund.
  void charge(const Flow& flow, double cost) { tenants_.charge(path_of(flow).data(), cost, quantum_); }

  /// Each removes items free of charge. `item` must be there.
  void erase(const Flow& flow, const Item& item) { tenants_.erase(path_of(flow).data(), item); }
  size_t erase_if(auto&& predicate) { return tenants_.erase_if(predicate); }

  /// The item to refuse first, of one flow's tenant. There must be one.
  const Item& newest_of_heaviest(const Flow& flow) const {
    const Path path = path_of(flow);
    return tenants_.newest_of_heaviest(path.data(), path.data() + 1);
  }

 private:
  using Path = std::array<fairness::Branch, 3>;

  static Path path_of(const Flow& flow) {
    return {{{flow.tenant, flow.tenant_weight()},
             {std::to_underlying(flow.call_class), flow.class_weight()},
             {flow.id}}};
  }

  size_t size_within(const Flow& flow, size_t levels) const {
    const Path path = path_of(flow);
    return tenants_.size(path.data(), path.data() + levels);
  }

  using Flows = fairness::Level<Item, fairness::FlowQueue<Item>>;
  using Classes = fairness::Level<Item, Flows>;
  fairness::Level<Item, Classes> tenants_;
  double quantum_;
};

}  // namespace reprise
