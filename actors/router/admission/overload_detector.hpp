#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "actors/router/tuning.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Detects a tenant whose calls keep arriving far faster than they are served. Its queue would only grow, so
/// it is cut to what was dispatched in the last window, and is gone as soon as the overload is. A burst, or a
/// fixed number of callers who each wait for their answer, is not an overload and may queue.
class OverloadDetector {
 public:
  void arrived(uint64_t tenant, Time now) { ++current(tenant, now).arrivals; }
  void dispatched(uint64_t tenant, Time now) { ++current(tenant, now).dispatches; }
  void ended(uint64_t tenant, Time now) { ++current(tenant, now).ends; }

  /// How many of the tenant's jobs may wait, if it is overloading the router.
  std::optional<size_t> queue_limit(uint64_t tenant, size_t waiting, Time now) {
    Window& window = current(tenant, now);
    window.is_shedding = window.overloaded_windows >= tuning::overload_windows &&
                         (window.is_shedding || waiting > min_overload_queue);
    return window.is_shedding ? std::optional(window.earlier_dispatches) : std::nullopt;
  }

  void sweep(Time now) {
    std::erase_if(windows_,
                  [&](const auto& entry) { return now - entry.second.start >= 2 * tuning::overload_window; });
  }

 private:
  /// A queue up to this long may just be callers who are starting up.
  static constexpr size_t min_overload_queue = 64;

  struct Window {
    Time start;
    size_t arrivals = 0;
    size_t dispatches = 0;
    /// Counted too, since callers return while a worker drains its own queue and nothing is dispatched.
    size_t ends = 0;
    /// The previous window's dispatches, and how many windows in a row have had too many arrivals.
    size_t earlier_dispatches = 0;
    uint32_t overloaded_windows = 0;
    bool is_shedding = false;
  };

  Window& current(uint64_t tenant, Time now) {
    constexpr size_t noise_arrivals = 4;
    Window& window = windows_.try_emplace(tenant, now).first->second;
    if (now - window.start >= 2 * tuning::overload_window) window = {now};
    if (now - window.start < tuning::overload_window) return window;
    const bool is_overloaded =
        window.arrivals > 2 * std::max(window.dispatches, window.ends) + noise_arrivals;
    return window = {.start = window.start + tuning::overload_window,
                     .earlier_dispatches = window.dispatches,
                     .overloaded_windows = is_overloaded ? window.overloaded_windows + 1 : 0,
                     .is_shedding = is_overloaded && window.is_shedding};
  }

  std::map<uint64_t, Window> windows_;
};

}  // namespace reprise
