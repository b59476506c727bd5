#include "actors/scaler/scaler.hpp"

#include <ranges>

#include "actors/cluster/drain_request.hpp"
#include "actors/runtime/callback_binder.hpp"
#include "actors/scaler/scale_plan.hpp"
#include "actors/scaler/tuning.hpp"
#include "schema/cluster.capnp.h"
#include "schema/job_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

std::string replica_of(const Member& worker) {
  return worker.role == role::upstream ? worker.name : worker.name.substr(0, worker.name.find('/'));
}

class Scaler : public Actor {
 public:
  Scaler(ScalingConfig config, Provider provider)
      : plan_(std::move(config)), provider_(std::move(provider)) {}

 private:
  struct Watched {
    Member member;
    std::optional<Load> load;
  };

  /// The error of the latest start, drain or release.
  struct Failure {
    std::string text;
    /// A failed start no longer matters once enough replicas serve.
    bool is_start_failure = false;
  };

  void start() override {
    on(&Scaler::on_load);
    on(&Scaler::on_backlog);
    const std::vector<Member> scalers = members(role::scaler);
    model_ = std::ranges::find(scalers, self(), &Member::address)->model;
    callbacks_.attach(door());
    for (const std::string_view watched : {role::worker, role::upstream, role::router}) watch(watched);
    // The replicas that run already need time to link.
    after(limits::wait_for_node, [this] { tick(); });
  }

  void on_joined(const Member& member) override {
    if (member.role == role::router) return subscribe<wire::BacklogEvent>(member.address, true);
    if (member.model != model_) return;
    workers_.try_emplace(member.address, member);
    subscribe<wire::LoadEvent>(member.address);
  }

  void on_down(const Address& peer) override {
    workers_.erase(peer);
    backlogs_.erase(peer);
  }

  void on_load(wire::LoadEvent::Reader event) {
    const auto worker = workers_.find(message().sender);
    if (worker == workers_.end()) return;
    worker->second.load = wire::read(event);
    if (event.getJobs().size() > 0) has_had_a_call_ = true;
    const Member& member = worker->second.member;
    if (event.getIsDraining() && is_leader())
      plan_.note_drain(replica_of(member), member.role == role::upstream);
  }

  void on_backlog(wire::BacklogEvent::Reader event) {
    for (const auto backlog : event.getModels()) {
      if (wire::view(backlog.getModel()) == model_) backlogs_[message().sender] = wire::read(backlog);
    }
  }

  ScalePlan::Replicas replicas() const {
    ScalePlan::Replicas found;
    for (const Member& node : members(role::node)) {
      if (std::ranges::contains(plan_.config().names, node.name)) found.try_emplace(node.name);
    }
    for (const auto& [member, load] : workers_ | std::views::values) {
      Replica& replica = found[replica_of(member)];
      replica.is_upstream = member.role == role::upstream;
      if (load) replica.workers.push_back(*load);
    }
    return found;
  }

  Backlog backlog() const {
    Backlog sum;
    for (const Backlog& part : backlogs_ | std::views::values) sum += part;
    return sum;
  }

  bool is_leader() const {
    return provider_.start && std::ranges::none_of(members(role::scaler), [&](const Member& other) {
             return other.model == model_ && std::tie(other.name, other.address) < std::tie(name(), self());
           });
  }

  void tick() {
    const ScalePlan::Replicas present = replicas();
    plan_.observe(present, backlog(), std::exchange(has_had_a_call_, false), now());
    if (is_leader()) {
      const ScalePlan::Actions actions = plan_.act(present, now());
      for (const std::string& replica : actions.start) start_replica(replica);
      for (const std::string& replica : actions.drain) drain_replica(replica);
      for (const std::string& replica : actions.release) release_replica(replica);
    }
    if (failure_.is_start_failure && plan_.status().serving >= plan_.status().wanted) failure_ = {};
    publish(event());
    after(tuning::scaler_tick, [this] { tick(); });
  }

  void start_replica(const std::string& replica) {
    log::info("{} has a target of {} replicas, and starts {}", name(), plan_.status().wanted, replica);
    provider_.start(replica, callbacks_([this, replica](const std::string& failure) {
                      if (note_outcome("start", replica, failure)) return;
                      failure_.is_start_failure = true;
                      plan_.start_failed(replica, now());
                    }));
  }

  void drain_replica(const std::string& replica) {
    log::info("{} has a target of {} replicas, and drains {}", name(), plan_.status().wanted, replica);
    spawn(make_drain_request(replica, callbacks_([this, replica](const Result<void>& begun) {
                               if (!note_outcome("drain", replica, begun ? "" : begun.error().what()))
                                 plan_.drain_failed(replica);
                             })));
  }

  void release_replica(const std::string& replica) {
    if (!provider_.release) return plan_.released(replica);
    provider_.release(replica, callbacks_([this, replica](const std::string& failure) {
                        note_outcome("stop", replica, failure);
                        plan_.released(replica);
                      }));
  }

  /// Says whether it went well.
  bool note_outcome(std::string_view verb, const std::string& replica, const std::string& failure) {
    failure_ = {failure.empty() ? "" : fmt::format("cannot {} {}: {}", verb, replica, failure)};
    if (!failure.empty()) log::error("{} cannot {} {}: {}", name(), verb, replica, in_quotes(failure));
    return failure.empty();
  }

  Message event() const {
    return Message::of<wire::ScalerEvent>([&](auto out) {
      const auto& [wanted, serving, starting, leaving, work] = plan_.status();
      out.setLeast(plan_.config().min_replicas);
      out.setMost(plan_.config().max_replicas);
      out.setWanted(wanted);
      out.setServing(serving);
      out.setStarting(starting);
      out.setLeaving(leaving);
      out.setWork(work);
      out.setFailure(wire::text(failure_.text));
    });
  }

  ScalePlan plan_;
  Provider provider_;
  CallbackBinder callbacks_;
  std::string model_;
  std::map<Address, Watched> workers_;
  /// By router.
  std::map<Address, Backlog> backlogs_;
  /// Since the last tick, which would miss a call that began and ended in between.
  bool has_had_a_call_ = false;
  Failure failure_;
};

}  // namespace

std::unique_ptr<Actor> make_scaler(ScalingConfig config, Provider provider) {
  return std::make_unique<Scaler>(std::move(config), std::move(provider));
}

}  // namespace reprise
