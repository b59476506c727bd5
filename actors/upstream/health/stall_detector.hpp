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
  enum class Verdict { well, quiet, stalled };

  explicit StallDetector(Duration patience) : patience_(patience) {}

  /// It has sent some of a reply, or has just been given work after having none.
  void stir(Time now) { last_sign_ = now; }
  /// As in `Gauges`.
  void note_work(double work, Time now) {
    if (std::exchange(work_, work).value_or(work) != work) stir(now);
  }

  /// For an engine that has work, in which it may be silent for `expected`. A quiet one is to be probed. If
  /// its work `is_unseen`, and a probe waits behind that, nothing but a long time tells it from a stall.
  Verdict judge(Duration expected, bool is_unseen, Time now) const {
    constexpr int margin = 4;
    const Duration allowed = std::max(patience_, margin * expected);
    const Duration silence = now - last_sign_;
    if (silence >= allowed && (!is_unseen || silence >= limits::unseen_reply_wait)) return Verdict::stalled;
    return silence >= allowed / 2 ? Verdict::quiet : Verdict::well;
  }

 private:
  Duration patience_;
  Time last_sign_;
  std::optional<double> work_;
};

}  // namespace reprise
