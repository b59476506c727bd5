#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "schema/limits.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Tells an engine that is busy from one that has stalled. Its `/health` is no evidence: the server that
/// answers that is not the part that hangs.
class StallDetector {
 public:
  enum class Status { healthy, suspect, stalled };

  explicit StallDetector(Duration timeout) : timeout_(timeout) {}

  /// It has sent some of a reply, or has just been given work after having none.
  void note_progress(Time now) { last_progress_ = now; }
  /// As in `EngineMetrics`.
  void note_work(double work, Time now) {
    if (std::exchange(work_, work).value_or(work) != work) note_progress(now);
  }

  /// For an engine that has work, in which it may be silent for `expected`. A quiet one is to be probed. If
  /// its work `is_unobservable`, and a probe waits behind that, nothing but a long time tells it from a
  /// stall.
  Status check(Duration expected, bool is_unobservable, Time now) const {
    constexpr int margin = 4;
    const Duration allowed = std::max(timeout_, margin * expected);
    const Duration silence = now - last_progress_;
    if (silence >= allowed && (!is_unobservable || silence >= limits::unseen_reply_wait))
      return Status::stalled;
    return silence >= allowed / 2 ? Status::suspect : Status::healthy;
  }

 private:
  Duration timeout_;
  Time last_progress_;
  std::optional<double> work_;
};

}  // namespace reprise
