#include "actors/runtime/supervisor.hpp"

#include <algorithm>
#include <map>

#include "actors/runtime/tuning.hpp"
#include "actors/tuning.hpp"
#include "schema/log.hpp"

namespace reprise {

Supervisor::Supervisor(std::vector<ChildSpec> specs, DrainPolicy drain) : drain_(std::move(drain)) {
  for (ChildSpec& spec : specs) {
    std::unique_ptr<Actor> first = spec.make();
    children_.push_back({std::move(spec), std::move(first)});
  }
}

void Supervisor::start() {
  on(&Supervisor::on_dismiss);
  for (Child& child : children_) launch(child, std::move(child.first));
}

void Supervisor::launch(Child& child, std::unique_ptr<Actor> actor) {
  Member& member = child.spec.member;
  member.address = spawn(std::move(actor), member);
  child.started = now();
  monitor(member.address);
}

void Supervisor::on_down(const Address& peer) {
  for (Child& child : children_) {
    if (child.spec.member.address != peer) continue;
    child.spec.member.address = {};
    if (child.is_dismissed) return drain_next();
    if (now() - child.started > tuning::max_restart_backoff) child.backoff = {};
    restart_later(child);
  }
}

void Supervisor::restart_later(Child& child) {
  child.backoff =
      std::clamp<Duration>(2 * child.backoff, tuning::min_restart_backoff, tuning::max_restart_backoff);
  log::warn("{} has ended; restarting it in {:g} s", child.spec.member.name, Seconds(child.backoff).count());
  after(child.backoff, [this, &child] {
    if (child.is_dismissed) return;
    try {
      launch(child, child.spec.make());
    } catch (...) {
      log::error("cannot restart {}: {}", child.spec.member.name, describe_current_exception());
      restart_later(child);
    }
  });
}

void Supervisor::on_dismiss(wire::Dismiss::Reader dismiss) {
  const std::string_view wanted = wire::view(dismiss.getName());
  if (!wanted.empty()) {
    const auto name_of = [](const Child& child) -> std::string_view { return child.spec.member.name; };
    const auto child = std::ranges::find(children_, wanted, name_of);
    if (child == children_.end())
      throw Error::invalid(fmt::format("{} was not started from the cluster file", in_quotes(wanted)));
    child->is_dismissed = true;
  }
  const auto can_stop = [this](const Child& child) {
    return child.is_dismissed || drain_.is_auxiliary(child.spec.member);
  };
  if (wanted.empty() || std::ranges::all_of(children_, can_stop)) {
    for (Child& child : children_) child.is_dismissed = true;
  }
  reply(Message::of<wire::Done>());
  drain_next();
}

void Supervisor::drain_next() {
  std::multimap<size_t, Child*> leaving;
  for (Child& child : children_) {
    if (child.is_dismissed && child.spec.member.address)
      leaving.emplace(drain_.phase(child.spec.member), &child);
  }
  for (const auto& [phase, child] : leaving) {
    if (phase == leaving.begin()->first && !std::exchange(child->is_draining, true)) drain(*child);
  }
  if (leaving.empty() && drain_.on_empty && std::ranges::all_of(children_, &Child::is_dismissed))
    std::exchange(drain_.on_empty, {})();
}

void Supervisor::drain(Child& child) {
  const Member member = child.spec.member;
  const auto on_done = [this, member](const Result<wire::Done::Reader>& done) {
    if (done) {
      log::info("{} has drained", member.name);
    } else if (done.error().kind() == ErrorKind::timeout) {
      log::warn("{} has not drained within {:g} s, and is ended", member.name,
                Seconds(drain_.timeout).count());
    }
    stop(member.address);
  };
  request<wire::Done>(member.address, Message::of<wire::Drain>(), drain_.timeout, on_done);
}

}  // namespace reprise
