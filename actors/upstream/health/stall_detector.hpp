#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "schema/limits.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Detects a stalled engine from its lack of progress. `/health` is no evidence, since the HTTP server that
/// answers it is not the part that hangs.
class StallDetector {
 public:
  enum class Status { healthy, suspect, stalled };

  explicit StallDetector(Duration timeout) : timeout_(timeout) {}

  /// The engine has sent part of a reply, or has just been given work after being idle.
  void note_progress(Time now) { last_progress_ = now; }
  /// A change in the engine's work counters is progress.
  void note_work(double work, Time now) {
    if (std::exchange(work_, work).value_or(work) != work) note_progress(now);
  }

  /// Classifies an engine that has work and may be silent for `expected`. A `suspect` one should be probed.
  /// If its work `is_unobservable`, a probe may queue behind it, so only a long timeout shows a stall.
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
