#include "apps/sim/faults/conditions.hpp"

#include <algorithm>
#include <ranges>

namespace reprise::sim::faults {
namespace {

bool parts(const ScheduledFault& mishap, const std::string& one, const std::string& other) {
  const auto is_an_end = [&](const std::string& node) { return node == one || node == other; };
  return is_an_end(mishap.node) && (mishap.peer.empty() || is_an_end(mishap.peer));
}

}  // namespace

void Conditions::begin(const ScheduledFault& mishap, Time now) {
  in_force_.push_back(&mishap);
  note_way(now);
}

void Conditions::end(const ScheduledFault& mishap, Time now) {
  std::erase(in_force_, &mishap);
  note_way(now);
}

bool Conditions::has(Fault fault, const std::string& node) const {
  return std::ranges::any_of(in_force_, [&](const ScheduledFault* mishap) {
    return mishap->fault == fault && mishap->node == node;
  });
}

bool Conditions::is_cut(const std::string& one, const std::string& other) const {
  return std::ranges::any_of(in_force_, [&](const ScheduledFault* mishap) {
    return (mishap->fault == Fault::isolation || mishap->fault == Fault::cut_link) &&
           parts(*mishap, one, other);
  });
}

bool Conditions::are_linked(const std::string& one, const std::string& other) const {
  constexpr std::array severing{Fault::kill,      Fault::actor_crash, Fault::freeze,
                                Fault::isolation, Fault::cut_link,    Fault::malformed_packet};
  return std::ranges::none_of(in_force_, [&](const ScheduledFault* mishap) {
    return std::ranges::contains(severing, mishap->fault) && parts(*mishap, one, other);
  });
}

/// A session picks its router by name alone, so each that it can reach must have a worker for it.
bool Conditions::has_way() const {
  const auto is_in_reach = [&](const std::string& node) { return are_linked(front, node); };
  const auto has_worker = [&](const std::string& router) {
    return std::ranges::any_of(shape_.workers, [&](const std::string& worker) {
      return is_in_reach(worker) && are_linked(router, worker);
    });
  };
  auto routers = shape_.routers | std::views::filter(is_in_reach);
  return !routers.empty() && std::ranges::all_of(routers, has_worker);
}

void Conditions::note_way(Time now) {
  const bool had_way = spans_.back().end == Time::max();
  if (has_way() == had_way) return;
  if (had_way) {
    spans_.back().end = now;
  } else {
    spans_.push_back({now});
  }
}

bool Conditions::could_serve(Time since, Time now) const {
  return std::ranges::any_of(spans_, [&](const Span& span) {
    return std::max(span.start + resumption_bound, since) < std::min(span.end, now);
  });
}

}  // namespace reprise::sim::faults
