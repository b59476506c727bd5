#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "schema/time.hpp"

namespace reprise {

/// The interface of what the scheduler runs. One `Runnable` never runs on two threads at once.
class Runnable {
 public:
  enum class Next { sleep, again, end };

  virtual ~Runnable() = default;
  virtual Next run_turn() = 0;
};

/// Asks for a turn of one `Runnable`, from any thread.
class Waker {
 public:
  virtual ~Waker() = default;
  virtual void wake() = 0;
  /// Replaces the previous alarm.
  virtual void wake_at(Time due) = 0;
};

/// A thread pool and a clock, on CAF's actor system. Each `Runnable` is a CAF actor, and no other file
/// includes CAF.
class Scheduler {
 public:
  /// Runs on `threads` threads of its own, in real time.
  explicit Scheduler(unsigned threads);
  /// Waits until every `Runnable` has ended.
  virtual ~Scheduler();

  Time now() const;
  virtual WallTime date() const { return std::chrono::system_clock::now(); }
  /// The first turn comes when the waker is first used.
  std::unique_ptr<Waker> launch(std::shared_ptr<Runnable> runnable);
  /// Calls `action` on one of the scheduler's threads.
  virtual void after(Duration delay, std::function<void()> action);

 protected:
  struct System;

  explicit Scheduler(std::unique_ptr<System> system);
  System& system() { return *system_; }

 private:
  std::unique_ptr<System> system_;
};

/// A scheduler on virtual time, which its owner drives on one thread. The seed picks which ready actor runs
/// next, so each seed is another interleaving and replays it exactly.
class SimulatedScheduler : public Scheduler {
 public:
  explicit SimulatedScheduler(uint64_t seed);

  /// Starts at the epoch.
  WallTime date() const override { return WallTime(now().time_since_epoch()); }

  /// Bypasses CAF for speed, since simulated devices and links call this for nearly everything.
  void after(Duration delay, std::function<void()> action) override;

  /// Runs until `done` holds, or `timeout` of virtual time has passed. Says whether it holds.
  bool run_until(const std::function<bool()>& done, Duration timeout);
  void run_for(Duration span);

 private:
  struct TimedAction {
    Time due;
    uint64_t number = 0;
    std::function<void()> action;
  };

  static bool is_later(const TimedAction& one, const TimedAction& other);

  /// A heap.
  std::vector<TimedAction> timed_actions_;
  uint64_t last_number_ = 0;
};

}  // namespace reprise
