#include "actors/router/router.hpp"

#include <map>
#include <utility>

#include "actors/router/dispatcher.hpp"
#include "schema/job_wire.hpp"

namespace reprise {
namespace {

class Router : public Actor {
 public:
  explicit Router(std::unique_ptr<RoutingPolicy> policy) : dispatcher_(std::move(policy)) {}

 private:
  void start() override {
    on_request(&Router::on_generate);
    on(&Router::on_cancel);
    on(&Router::on_blocks);
    on(&Router::on_load);
    watch(role::worker);
  }

  void on_joined(const Member& worker) override {
    dispatcher_.add_worker(worker.address, WorkerView(worker.name, worker.model));
    subscribe<wire::BlockEvent>(worker.address, true);
    subscribe<wire::LoadEvent>(worker.address, true);
  }

  void on_down(const Address& peer) override {
    dispatcher_.lose(peer);
    for (const auto& [id, generate] : in_transit_[peer]) {
      reply(generate, Message::of(Error::unavailable("the worker was lost before it got the job")));
    }
    in_transit_.erase(peer);
    act();
  }

  void on_generate(wire::Generate::Reader generate) {
    const AttemptId id = wire::read(generate.getId());
    if (waiting_.contains(id)) throw Error::invalid("this attempt is waiting already");
    dispatcher_.enqueue({.id = id,
                         .flow = message().flow,
                         .session = message().sender,
                         .model = generate.getModel(),
                         .tokens = generate.getTokens().size(),
                         .keys = wire::read(generate.getKeys()),
                         .avoid = wire::read_list(generate.getAvoid(), wire::reader),
                         .arrived = now()});
    waiting_.emplace(id, message());
    monitor(message().sender);
    act();
  }

  void on_cancel(wire::Cancel::Reader cancel) {
    dispatcher_.cancel(wire::read(cancel.getId()));
    act();
  }

  void on_blocks(wire::BlockEvent::Reader event) {
    WorkerView* worker = dispatcher_.worker(message().sender);
    if (worker == nullptr) return;
    const BlockChanges changes{wire::read(event.getStored()), wire::read(event.getRemoved())};
    if (!worker->apply(event.getNumber(), event.getSnapshot(), changes)) {
      subscribe<wire::BlockEvent>(message().sender, true);
    }
  }

  void on_load(wire::LoadEvent::Reader event) {
    WorkerView* worker = dispatcher_.worker(message().sender);
    if (worker == nullptr) return;
    const std::vector<AttemptId> received = wire::read_list(event.getReceived(), wire::reader);
    worker->report(wire::read(event), received);
    for (const AttemptId& id : received) {
      const auto generate = in_transit_[message().sender].extract(id);
      if (!generate) continue;  // Another router sent it.
      reply(generate.mapped(),
            Message::of<wire::Assigned>([&](auto out) { wire::write(out.initWorker(), message().sender); }));
    }
    act();
  }

  /// Carries out the dispatcher's verdicts, and keeps a timer going while any job waits.
  void act() {
    for (const Verdict& verdict : dispatcher_.decide(now())) {
      Message generate = std::move(waiting_.extract(verdict.id).mapped());
      if (verdict.outcome) {
        forward(generate, *verdict.outcome);
        in_transit_[verdict.outcome->worker].emplace(verdict.id, std::move(generate));
      } else {
        reply(generate, Message::of(verdict.outcome.error()));
      }
    }
    if (waiting_.empty() || std::exchange(ticking_, true)) return;
    after(tick, [this] {
      ticking_ = false;
      dispatcher_.expire(now());
      act();
    });
  }

  void forward(Message generate, const Assignment& assignment) {
    if (assignment.source) {
      generate = generate.edited<wire::Generate>(
          [&](auto out) { wire::write(out.initSource(), assignment.source); });
    }
    generate.lane = Lane::stream;
    send(assignment.worker, std::move(generate));
  }

  /// Waiting changes a job's cost even when nothing else happens.
  static constexpr std::chrono::milliseconds tick{50};

  Dispatcher dispatcher_;
  std::map<AttemptId, Message> waiting_;
  /// For each worker, the jobs that it has been sent and has not reported.
  std::map<Address, std::map<AttemptId, Message>> in_transit_;
  bool ticking_ = false;
};

}  // namespace

std::unique_ptr<Actor> make_router(std::unique_ptr<RoutingPolicy> policy) {
  return std::make_unique<Router>(std::move(policy));
}

}  // namespace reprise
