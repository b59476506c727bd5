#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <vector>

namespace reprise {

/// An ordered set for values that come and go beside each other, as the blocks of a chain do. It is a list of
/// short sorted arrays, and looks first in the one that it used last.
template <class Value>
class RunSet {
 public:
  bool empty() const { return runs_.empty(); }
  const Value& front() const { return runs_.front().front(); }
  const Value& back() const { return runs_.back().back(); }

  /// Each says whether the set has changed.
  bool insert(const Value& value) {
    if (runs_.empty()) {
      runs_.push_back({value});
      lasts_.push_back(value);
      return true;
    }
    Run& run = runs_[seek(value)];
    const auto place = std::ranges::lower_bound(run, value);
    if (place != run.end() && *place == value) return false;
    run.insert(place, value);
    lasts_[current_] = run.back();
    if (run.size() == longest_run) split_current();
    return true;
  }

  bool erase(const Value& value) {
    if (runs_.empty()) return false;
    Run& run = runs_[seek(value)];
    const auto place = std::ranges::lower_bound(run, value);
    if (place == run.end() || *place != value) return false;
    run.erase(place);
    // So that a set that has thinned out does not keep an array for every few values.
    if (current_ + 1 < std::ssize(runs_) && run.size() + runs_[current_ + 1].size() <= longest_run / 2) {
      runs_[current_ + 1].insert(runs_[current_ + 1].begin(), run.begin(), run.end());
      run.clear();
    }
    if (run.empty()) {
      runs_.erase(runs_.begin() + current_);
      lasts_.erase(lasts_.begin() + current_);
    } else {
      lasts_[current_] = run.back();
    }
    return true;
  }

 private:
  using Run = std::vector<Value>;

  static constexpr size_t longest_run = 128;

  /// The first run that does not end before `value`, or else the last.
  std::ptrdiff_t seek(const Value& value) {
    const std::ptrdiff_t last = std::ssize(lasts_) - 1;
    const bool is_current = current_ <= last && (current_ == 0 || lasts_[current_ - 1] < value) &&
                            (current_ == last || value <= lasts_[current_]);
    if (!is_current) current_ = std::min(std::ranges::lower_bound(lasts_, value) - lasts_.begin(), last);
    return current_;
  }

  void split_current() {
    Run& run = runs_[current_];
    Run lower(run.begin(), run.begin() + longest_run / 2);
    run.erase(run.begin(), run.begin() + longest_run / 2);
    lasts_.insert(lasts_.begin() + current_, lower.back());
    runs_.insert(runs_.begin() + current_, std::move(lower));
  }

  /// None is empty.
  std::vector<Run> runs_;
  std::vector<Value> lasts_;
  std::ptrdiff_t current_ = 0;
};

}  // namespace reprise
