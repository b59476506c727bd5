#pragma once

#include <map>
#include <optional>
#include <utility>

#include "actors/runtime/mailbox.hpp"
#include "schema/time.hpp"

namespace reprise {

/// The pending timers of one actor. They share one alarm of the scheduler's, so setting and cancelling them
/// is cheap.
class Timers {
 public:
  using Id = std::pair<Time, uint64_t>;

  Id set(Time due, Task task) { return tasks_.emplace(Id{due, next_++}, std::move(task)).first->first; }
  void cancel(const Id& id) { tasks_.erase(id); }
  bool empty() const { return tasks_.empty(); }

  std::optional<Task> take_due(Time now) {
    if (alarm_ <= now) alarm_ = Time::max();
    if (tasks_.empty() || earliest() > now) return std::nullopt;
    return std::move(tasks_.extract(tasks_.begin()).mapped());
  }

  /// When the alarm must ring, if that is sooner than it is set for.
  std::optional<Time> earlier_alarm() {
    if (tasks_.empty() || earliest() >= alarm_) return std::nullopt;
    return alarm_ = earliest();
  }

 private:
  Time earliest() const { return tasks_.begin()->first.first; }

  std::map<Id, Task> tasks_;
  Time alarm_ = Time::max();
  uint64_t next_ = 0;
};

}  // namespace reprise
