#include "actors/runtime/supervisor.hpp"

#include <algorithm>

#include "schema/log.hpp"

namespace reprise {

Supervisor::Supervisor(std::vector<Charge> charges) {
  for (Charge& charge : charges) {
    std::unique_ptr<Actor> first = charge.make();
    children_.push_back({std::move(charge), std::move(first)});
  }
}

void Supervisor::start() {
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
    if (now() - child.started > limits::longest_restart_pause) child.pause = {};
    restart_later(child);
  }
}

void Supervisor::restart_later(Child& child) {
  child.pause =
      std::clamp<Duration>(2 * child.pause, limits::first_restart_pause, limits::longest_restart_pause);
  log::warn("{} has ended; restarting it in {:g} s", child.charge.member.name, Seconds(child.pause).count());
  after(child.pause, [this, &child] {
    try {
      launch(child, child.charge.make());
    } catch (...) {
      log::error("cannot restart {}: {}", child.charge.member.name, describe_current_exception());
      restart_later(child);
    }
  });
}

}  // namespace reprise
