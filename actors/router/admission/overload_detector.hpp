#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "actors/router/tuning.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Tells a tenant's overload from a burst, or from a fixed number of callers who each wait for their answer.
/// Those may queue. Calls that keep coming far faster than they go would only wait ever longer, so their
/// queue is cut to what leaves it in a moment, and is gone as soon as the overload is.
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
  /// So many may be callers who are still starting up.
  static constexpr size_t ample_queue = 64;

  struct Span {
    Time start;
    size_t arrivals = 0;
    size_t dispatches = 0;
    /// While a worker lets its queue run down, callers come back though nothing is dispatched.
    size_t ends = 0;
    /// Of the span before, and how many in a row up to it had too many arrivals.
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
