#include "actors/runtime/scheduler.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/scheduler/test_coordinator.hpp>
#include <caf/send.hpp>
#include <caf/timeout_definition.hpp>

#include <algorithm>
#include <random>
#include <tuple>
#include <utility>

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::function<void()>)

namespace reprise {
namespace {

using WakeAtom = caf::atom_constant<caf::atom("wake")>;

/// The CAF actor around a `Runnable`. CAF's mailbox is unbounded and unfair, so it carries only wake-ups.
class RunnableActor : public caf::event_based_actor {
 public:
  RunnableActor(caf::actor_config& config, std::shared_ptr<Runnable> runnable)
      : caf::event_based_actor(config), runnable_(std::move(runnable)) {}

  caf::behavior make_behavior() override {
    return {[this](WakeAtom) { take_turn(); }};
  }

  /// CAF would drop an alarm that it did not set itself.
  caf::invoke_message_result consume(caf::mailbox_element& element) override {
    if (!element.content().match_elements<caf::timeout_msg>())
      return caf::event_based_actor::consume(element);
    take_turn();
    return caf::invoke_message_result::consumed;
  }

  void on_exit() override { runnable_.reset(); }

 private:
  void take_turn() {
    const Runnable::Next next = runnable_->run_turn();
    if (next == Runnable::Next::again) send(this, WakeAtom::value);
    if (next == Runnable::Next::end) quit();
  }

  std::shared_ptr<Runnable> runnable_;
};

class RunnableWaker : public Waker {
 public:
  explicit RunnableWaker(caf::actor actor) : actor_(std::move(actor)) {}

  void wake() override { caf::anon_send(actor_, WakeAtom::value); }

  void wake_at(Time due) override {
    auto* target = caf::actor_cast<caf::abstract_actor*>(actor_);
    target->home_system().clock().set_ordinary_timeout(due, target, WakeAtom::value, 0);
  }

 private:
  caf::actor actor_;
};

/// Runs what `Scheduler::after` was given.
class TimerActor : public caf::event_based_actor {
 public:
  using caf::event_based_actor::event_based_actor;

  caf::behavior make_behavior() override {
    return {[](const std::function<void()>& action) { action(); }};
  }
};

}  // namespace

struct Scheduler::System {
  struct Config : caf::actor_system_config {
    Config(caf::atom_value policy, unsigned threads) {
      set("scheduler.policy", policy);
      set("scheduler.max-threads", threads);
      set("scheduler.max-throughput", 1);  // A turn is a batch of messages already.
    }
  };

  System(caf::atom_value policy, unsigned threads, uint64_t seed)
      : config(policy, threads), interleaving(seed) {}

  caf::scheduler::test_coordinator* simulation() {
    return dynamic_cast<caf::scheduler::test_coordinator*>(&actors.scheduler());
  }

  Config config;
  caf::actor_system actors{config};
  caf::actor timer_actor = actors.spawn<TimerActor, caf::hidden>();
  std::mt19937_64 interleaving;
};

// Work stealing polls, which costs 2% of a core when idle; sharing sleeps.
Scheduler::Scheduler(unsigned threads)
    : Scheduler(std::make_unique<System>(caf::atom("sharing"), threads, 0)) {}

Scheduler::Scheduler(std::unique_ptr<System> system) : system_(std::move(system)) {}

Scheduler::~Scheduler() {
  caf::anon_send_exit(system_->timer_actor, caf::exit_reason::user_shutdown);
  if (auto* simulation = system_->simulation()) simulation->run();
  system_->actors.await_all_actors_done();
  system_->actors.clock().cancel_all();
}

Time Scheduler::now() const {
  return system_->actors.clock().now();
}

std::unique_ptr<Waker> Scheduler::launch(std::shared_ptr<Runnable> runnable) {
  return std::make_unique<RunnableWaker>(
      system_->actors.spawn<RunnableActor, caf::lazy_init>(std::move(runnable)));
}

void Scheduler::after(Duration delay, std::function<void()> action) {
  system_->actors.clock().schedule_message(
      now() + delay, caf::actor_cast<caf::strong_actor_ptr>(system_->timer_actor),
      caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, std::move(action)));
}

SimulatedScheduler::SimulatedScheduler(uint64_t seed)
    : Scheduler(std::make_unique<System>(caf::atom("testing"), 1, seed)) {}

bool SimulatedScheduler::is_later(const TimedAction& one, const TimedAction& other) {
  return std::tie(one.due, one.number) > std::tie(other.due, other.number);
}

void SimulatedScheduler::after(Duration delay, std::function<void()> action) {
  timed_actions_.push_back({now() + delay, ++last_number_, std::move(action)});
  std::ranges::push_heap(timed_actions_, is_later);
}

bool SimulatedScheduler::run_until(const std::function<bool()>& done, Duration timeout) {
  caf::scheduler::test_coordinator& simulation = *system().simulation();
  caf::detail::test_actor_clock& clock = simulation.clock();
  const Time deadline = now() + timeout;
  while (!done()) {
    if (simulation.has_job()) {
      std::swap(simulation.jobs.front(), simulation.jobs[system().interleaving() % simulation.jobs.size()]);
      simulation.run_once();
      continue;
    }
    const Time alarm = clock.has_pending_timeout() ? clock.schedule().begin()->first : Time::max();
    const Time next_action = timed_actions_.empty() ? Time::max() : timed_actions_.front().due;
    clock.current_time = std::max(clock.current_time, std::min({alarm, next_action, deadline}));
    if (std::min(alarm, next_action) > deadline) return false;
    if (alarm <= next_action) {
      clock.trigger_timeout();
    } else {
      std::ranges::pop_heap(timed_actions_, is_later);
      const std::function<void()> action = std::move(timed_actions_.back().action);
      timed_actions_.pop_back();
      action();
    }
  }
  return true;
}

void SimulatedScheduler::run_for(Duration span) {
  run_until([] { return false; }, span);
}

}  // namespace reprise
