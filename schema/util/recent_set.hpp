#pragma once

#include <cstddef>
#include <deque>
#include <set>

namespace reprise {

/// A set that forgets its oldest members.
template <class Value>
class RecentSet {
 public:
  explicit RecentSet(size_t capacity) : capacity_(capacity) {}

  bool contains(const Value& value) const { return members_.contains(value); }

  void insert(const Value& value) {
    if (!members_.insert(value).second) return;
    order_.push_back(value);
    if (order_.size() > capacity_) {
      members_.erase(order_.front());
      order_.pop_front();
    }
  }

 private:
  size_t capacity_;
  std::set<Value> members_;
  std::deque<Value> order_;
};

}  // namespace reprise
