#pragma once

#include <vector>

#include "apps/sim/faults/script.hpp"

namespace reprise::sim::faults {

/// How long after a fault has ended a new call may take. In the worst case a dead link times out only
/// then, and must reconnect.
inline constexpr std::chrono::seconds resumption_bound{5};

/// Tracks the active faults, and the periods in which the cluster could serve despite them.
class ActiveFaults {
 public:
  explicit ActiveFaults(const ClusterShape& shape) : shape_(shape) {}

  /// `scheduled` must outlive this object.
  void begin(const ScheduledFault& scheduled, Time now);
  void end(const ScheduledFault& scheduled, Time now);

  bool has(Fault fault, const std::string& node) const;
  bool is_cut(const std::string& one, const std::string& other) const;
  /// Whether the cluster had, at some time from `since` on, been able to serve for `resumption_bound`.
  bool could_serve(Time since, Time now) const;

 private:
  struct Span {
    Time start;
    Time end = Time::max();
  };

  bool are_linked(const std::string& one, const std::string& other) const;
  bool can_serve() const;
  void update_spans(Time now);

  const ClusterShape& shape_;
  std::vector<const ScheduledFault*> active_;
  /// The periods in which `can_serve` was true.
  std::vector<Span> spans_{{Time() - resumption_bound}};
};

}  // namespace reprise::sim::faults
