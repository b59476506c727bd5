#pragma once

#include <vector>

#include "apps/sim/faults/script.hpp"

namespace reprise::sim::faults {

/// How long after a fault has ended a new call may take. In the worst case a dead link is noticed only then,
/// after its silence, and is dialled again.
inline constexpr std::chrono::seconds resumption_bound{5};

/// The faults that are in force, and when they have left calls a way to be served.
class Conditions {
 public:
  explicit Conditions(const Shape& shape) : shape_(shape) {}

  /// A mishap outlives this.
  void begin(const ScheduledFault& mishap, Time now);
  void end(const ScheduledFault& mishap, Time now);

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
  bool has_way() const;
  void note_way(Time now);

  const Shape& shape_;
  std::vector<const ScheduledFault*> in_force_;
  /// When there was a way.
  std::vector<Span> spans_{{Time() - resumption_bound}};
};

}  // namespace reprise::sim::faults
