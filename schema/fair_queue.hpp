#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "schema/ids.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace fairness {

/// A child's name among its siblings, and its weight.
struct Branch {
  uint64_t key = 0;
  double weight = 1;
};

/// The items of one flow, in order.
template <class Item>
class Line {
 public:
  size_t size() const { return items_.size(); }
  size_t size(const Branch*) const { return items_.size(); }

  void push(const Branch*, Item item, bool at_front) {
    at_front ? items_.push_front(std::move(item)) : items_.push_back(std::move(item));
  }

  std::optional<double> take(auto& offer) {
    for (auto item = items_.begin(); item != items_.end(); ++item) {
      if (const std::optional<double> cost = offer(*item)) {
        items_.erase(item);
        return cost;
      }
    }
    return std::nullopt;
  }

  size_t erase_if(auto& doomed) { return std::erase_if(items_, doomed); }

 private:
  std::deque<Item> items_;
};

/// Start-time fair queueing among children: the one with the least weighted service goes next.
template <class Item, class Child>
class Level {
 public:
  size_t size() const { return size_; }

  size_t size(const Branch* path) const {
    const auto found = accounts_.find(path->key);
    return found == accounts_.end() ? 0 : found->second.child.size(path + 1);
  }

  void push(const Branch* path, Item item, bool at_front) {
    const auto [found, is_new] = accounts_.try_emplace(path->key);
    Account& account = found->second;
    account.weight = path->weight;
    // Idle time earns nothing: a child that wakes starts no earlier than those that kept the queue busy.
    if (is_new) {
      account.place = {clock_, next_turn_++, path->key};
      backlogged_.insert(account.place);
    } else if (account.child.size() == 0) {
      refile(account, idle_, std::max(account.place.service, clock_), backlogged_);
    }
    account.child.push(path + 1, std::move(item), at_front);
    ++size_;
  }

  std::optional<double> take(auto& offer) {
    for (const Place& place : backlogged_) {
      Account& account = accounts_.at(place.key);
      if (const std::optional<double> cost = account.child.take(offer)) {
        --size_;
        clock_ = backlogged_.begin()->service;
        settle(account, *cost);
        return cost;
      }
    }
    return std::nullopt;
  }

  size_t erase_if(auto& doomed) {
    const size_t before = size_;
    for (auto place = backlogged_.begin(); place != backlogged_.end();) {
      Account& account = accounts_.at((place++)->key);
      size_ -= account.child.erase_if(doomed);
      if (account.child.size() == 0) settle(account, 0);
    }
    return before - size_;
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
    double weight = 1;
    Child child;
  };

  void refile(Account& account, std::set<Place>& from, double service, std::set<Place>& into) {
    auto node = from.extract(account.place);
    account.place = node.value() = Place{service, next_turn_++, account.place.key};
    into.insert(std::move(node));
  }

  /// An emptied child keeps its account, so that pausing does not clear a debt. Past the limit, the one that
  /// owes least is forgotten.
  void settle(Account& account, double cost) {
    const double service = account.place.service + cost / account.weight;
    refile(account, backlogged_, service, account.child.size() == 0 ? idle_ : backlogged_);
    if (idle_.size() > limits::remembered_idle_flows)
      accounts_.erase(idle_.extract(idle_.begin()).value().key);
  }

  std::unordered_map<uint64_t, Account> accounts_;
  std::set<Place> backlogged_;
  std::set<Place> idle_;
  double clock_ = 0;
  uint64_t next_turn_ = 0;
  size_t size_ = 0;
};

}  // namespace fairness

/// Orders work so that tenants, the classes within a tenant, and the flows within a class each get their
/// share of whatever unit the caller charges in. It only orders: the caller dispatches, and sets the bounds.
template <class Item>
class FairQueue {
 public:
  size_t size() const { return tenants_.size(); }
  size_t size(const Flow& flow) const { return tenants_.size(path_of(flow).data()); }
  bool empty() const { return size() == 0; }

  void push(const Flow& flow, Item item) { tenants_.push(path_of(flow).data(), std::move(item), false); }
  /// For unfinished work, which goes before the rest of its flow.
  void put_back(const Flow& flow, Item item) { tenants_.push(path_of(flow).data(), std::move(item), true); }

  /// Shows the items to `offer`, the most deserving first, until it answers with a cost. That item, which
  /// `offer` may have moved from, is removed and its flow is charged. `offer` must not change the queue.
  bool take(auto&& offer) { return tenants_.take(offer).has_value(); }

  /// Removes items free of charge, and says how many.
  size_t erase_if(auto&& doomed) { return tenants_.erase_if(doomed); }

 private:
  static std::array<fairness::Branch, 3> path_of(const Flow& flow) {
    constexpr std::array class_weights{16.0, 4.0, 1.0};
    const size_t call_class = std::to_underlying(flow.call_class);
    return {{{flow.tenant}, {call_class, class_weights.at(call_class)}, {flow.id}}};
  }

  using Flows = fairness::Level<Item, fairness::Line<Item>>;
  using Classes = fairness::Level<Item, Flows>;
  fairness::Level<Item, Classes> tenants_;
};

}  // namespace reprise
