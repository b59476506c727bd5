#include "actors/runtime/supervisor.hpp"

#include <algorithm>
#include <map>

#include "actors/runtime/tuning.hpp"
#include "actors/tuning.hpp"
#include "schema/log.hpp"

namespace reprise {

namespace {

/// Callers go first, and then what they call.
size_t turn_to_drain(std::string_view its_role) {
  constexpr std::array later{role::scaler, role::keeper, role::worker,
                             role::shard,  role::router, role::session_host};
  const auto* const found = std::ranges::find(later, its_role);
  return found == later.end() ? 0 : 1 + (found - later.begin());
}

}  // namespace

Supervisor::Supervisor(std::vector<ChildSpec> charges, Duration drain_wait, std::function<void()> on_empty)
    : drain_wait_(drain_wait), on_empty_(std::move(on_empty)) {
  for (ChildSpec& charge : charges) {
    std::unique_ptr<Actor> first = charge.make();
    children_.push_back({std::move(charge), std::move(first)});
  }
}

void Supervisor::start() {
  on(&Supervisor::on_dismiss);
  for (Child& child : children_) launch(child, std::move(child.first));
}

void Supervisor::launch(Child& child, std::unique_ptr<Actor> actor) {
  Member& member = child.charge.member;
  member.address = spawn(std::move(actor), member);
  child.started = now();
  monitor(member.address);
}

void Supervisor::on_down(const Address& peer) {
  for (Child& child : children_) {
    if (child.charge.member.address != peer) continue;
    child.charge.member.address = {};
    if (child.is_dismissed) return drain_next();
    if (now() - child.started > tuning::longest_restart_pause) child.pause = {};
    restart_later(child);
  }
}

void Supervisor::restart_later(Child& child) {
  child.pause =
      std::clamp<Duration>(2 * child.pause, tuning::first_restart_pause, tuning::longest_restart_pause);
  log::warn("{} has ended; restarting it in {:g} s", child.charge.member.name, Seconds(child.pause).count());
  after(child.pause, [this, &child] {
    if (child.is_dismissed) return;
    try {
      launch(child, child.charge.make());
    } catch (...) {
      log::error("cannot restart {}: {}", child.charge.member.name, describe_current_exception());
      restart_later(child);
    }
  });
}

void Supervisor::on_dismiss(wire::Dismiss::Reader dismiss) {
  const std::string_view wanted = wire::view(dismiss.getName());
  if (!wanted.empty()) {
    const auto name_of = [](const Child& child) -> std::string_view { return child.charge.member.name; };
    const auto child = std::ranges::find(children_, wanted, name_of);
    if (child == children_.end())
      throw Error::invalid(fmt::format("{} was not started from the cluster file", in_quotes(wanted)));
    child->is_dismissed = true;
  }
  const auto is_needless = [](const Child& child) {
    const std::string& its_role = child.charge.member.role;
    return child.is_dismissed || its_role == role::session_host || its_role == role::probe;
  };
  if (wanted.empty() || std::ranges::all_of(children_, is_needless)) {
    for (Child& child : children_) child.is_dismissed = true;
  }
  reply(Message::of<wire::Done>());
  drain_next();
}

void Supervisor::drain_next() {
  std::multimap<size_t, Child*> leaving;
  for (Child& child : children_) {
    if (child.is_dismissed && child.charge.member.address)
      leaving.emplace(turn_to_drain(child.charge.member.role), &child);
  }
  for (const auto& [turn, child] : leaving) {
    if (turn == leaving.begin()->first && !std::exchange(child->is_draining, true)) drain(*child);
  }
  if (leaving.empty() && on_empty_ && std::ranges::all_of(children_, &Child::is_dismissed))
    std::exchange(on_empty_, {})();
}

void Supervisor::drain(Child& child) {
  const Member member = child.charge.member;
  const auto on_done = [this, member](const Result<wire::Done::Reader>& done) {
    if (done) {
      log::info("{} has drained", member.name);
    } else if (done.error().code() == "timeout") {
      log::warn("{} has not drained within {:g} s, and is ended", member.name, Seconds(drain_wait_).count());
    }
    stop(member.address);
  };
  request<wire::Done>(member.address, Message::of<wire::Drain>(), drain_wait_, on_done);
}

}  // namespace reprise
