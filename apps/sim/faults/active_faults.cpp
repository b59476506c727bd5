#include "apps/sim/faults/active_faults.hpp"

#include <algorithm>
#include <ranges>

namespace reprise::sim::faults {
namespace {

bool separates(const ScheduledFault& scheduled, const std::string& one, const std::string& other) {
  const auto is_an_end = [&](const std::string& node) { return node == one || node == other; };
  return is_an_end(scheduled.node) && (scheduled.peer.empty() || is_an_end(scheduled.peer));
}

}  // namespace

void ActiveFaults::begin(const ScheduledFault& scheduled, Time now) {
  active_.push_back(&scheduled);
  update_spans(now);
}

void ActiveFaults::end(const ScheduledFault& scheduled, Time now) {
  std::erase(active_, &scheduled);
  update_spans(now);
}

bool ActiveFaults::has(Fault fault, const std::string& node) const {
  return std::ranges::any_of(active_, [&](const ScheduledFault* scheduled) {
    return scheduled->fault == fault && scheduled->node == node;
  });
}

bool ActiveFaults::is_cut(const std::string& one, const std::string& other) const {
  return std::ranges::any_of(active_, [&](const ScheduledFault* scheduled) {
    return (scheduled->fault == Fault::isolation || scheduled->fault == Fault::cut_link) &&
           separates(*scheduled, one, other);
  });
}

bool ActiveFaults::are_linked(const std::string& one, const std::string& other) const {
  constexpr std::array severing{Fault::kill,      Fault::actor_crash, Fault::freeze,
                                Fault::isolation, Fault::cut_link,    Fault::malformed_packet};
  return std::ranges::none_of(active_, [&](const ScheduledFault* scheduled) {
    return std::ranges::contains(severing, scheduled->fault) && separates(*scheduled, one, other);
  });
}

/// A session picks its router by name alone, so every reachable router must have a reachable worker.
bool ActiveFaults::can_serve() const {
  const auto is_reachable = [&](const std::string& node) { return are_linked(front, node); };
  const auto has_worker = [&](const std::string& router) {
    return std::ranges::any_of(shape_.workers, [&](const std::string& worker) {
      return is_reachable(worker) && are_linked(router, worker);
    });
  };
  auto routers = shape_.routers | std::views::filter(is_reachable);
  return !routers.empty() && std::ranges::all_of(routers, has_worker);
}

void ActiveFaults::update_spans(Time now) {
  const bool could_serve_before = spans_.back().end == Time::max();
  if (can_serve() == could_serve_before) return;
  if (could_serve_before) {
    spans_.back().end = now;
  } else {
    spans_.push_back({now});
  }
}

bool ActiveFaults::could_serve(Time since, Time now) const {
  return std::ranges::any_of(spans_, [&](const Span& span) {
    return std::max(span.start + resumption_bound, since) < std::min(span.end, now);
  });
}

}  // namespace reprise::sim::faults
