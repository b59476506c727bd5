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
  std::optional<size_t> allowance(uint64_t tenant, size_t waiting, Time now) {
    Span& span = current(tenant, now);
    span.is_shedding = span.excesses >= tuning::overload_spans && (span.is_shedding || waiting > ample_queue);
    return span.is_shedding ? std::optional(span.earlier_dispatches) : std::nullopt;
  }

  void sweep(Time now) {
    std::erase_if(spans_,
                  [&](const auto& entry) { return now - entry.second.start >= 2 * tuning::overload_span; });
  }

 private:
  /// A queue up to this long may just be callers who are starting up.
  static constexpr size_t ample_queue = 64;

  struct Span {
    Time start;
    size_t arrivals = 0;
    size_t dispatches = 0;
    /// Counted too, since callers return while a worker drains its own queue and nothing is dispatched.
    size_t ends = 0;
    /// The previous window's dispatches, and how many windows in a row have had too many arrivals.
    size_t earlier_dispatches = 0;
    uint32_t excesses = 0;
    bool is_shedding = false;
  };

  Span& current(uint64_t tenant, Time now) {
    constexpr size_t chance_arrivals = 4;
    Span& span = spans_.try_emplace(tenant, now).first->second;
    if (now - span.start >= 2 * tuning::overload_span) span = {now};
    if (now - span.start < tuning::overload_span) return span;
    const bool is_excess = span.arrivals > 2 * std::max(span.dispatches, span.ends) + chance_arrivals;
    return span = {.start = span.start + tuning::overload_span,
                   .earlier_dispatches = span.dispatches,
                   .excesses = is_excess ? span.excesses + 1 : 0,
                   .is_shedding = is_excess && span.is_shedding};
  }

  std::map<uint64_t, Span> spans_;
};

}  // namespace reprise
