#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "actors/upstream/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {

/// An adaptive limit on an engine's concurrent requests. It keeps the engine full, while excess calls wait in
/// Reprise's fair queue rather than in the engine's.
class ConcurrencyLimit {
 public:
  /// An engine that says how many slots it has is given that many.
  explicit ConcurrencyLimit(uint32_t slots)
      : calls_(slots > 0 ? slots : tuning::initial_concurrency_limit), is_fixed_(slots > 0) {}

  uint32_t calls() const { return calls_; }
  /// Whether it has been reached since the engine's queue was last seen.
  bool was_reached() const { return peak_open_ >= calls_; }
  void note_open(uint32_t open) { peak_open_ = std::max(peak_open_, open); }

  /// Adapts to the number of requests `waiting` in the engine, while `open` of ours are in flight.
  void observe(uint32_t waiting, uint32_t open) {
    const bool was_at_limit = was_reached();
    peak_open_ = open;
    if (is_fixed_) return;
    // Any call waits for the step that is under way, so only a queue that lasts shows a full engine.
    const uint32_t persistent = std::min(waiting, std::exchange(last_waiting_, waiting));
    if (persistent > spare()) {
      limit_to(open - std::min(open, persistent) + spare());
    } else if (waiting == 0 && was_at_limit) {
      calls_ = std::min(has_been_full_ ? calls_ + spare() : 2 * calls_, limits::most_depth);
    }
  }

  /// The engine has refused a call as overloaded, with `open` others in flight.
  void refused(uint32_t open) {
    if (!is_fixed_) limit_to(open);
  }

 private:
  /// How many calls may wait in the engine, so that a freed slot is filled at once.
  uint32_t spare() const { return 1 + calls_ / 16; }

  void limit_to(uint32_t calls) {
    calls_ = std::clamp(calls, std::max(calls_ / 2, 1U), calls_);
    has_been_full_ = true;
  }

  uint32_t calls_;
  bool is_fixed_;
  bool has_been_full_ = false;
  uint32_t peak_open_ = 0;
  uint32_t last_waiting_ = 0;
};

}  // namespace reprise
