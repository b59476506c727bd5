#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

namespace reprise {

/// Runs loops in parallel. Tasks go to whoever asks first, so a loop never waits for a thread that is asleep
/// or has no core, unless that thread holds a task. Idle threads look for work briefly, then sleep.
class ThreadPool {
 public:
  /// `threads` counts the caller of `run`. Throws an `Error` if the system will not start the others.
  explicit ThreadPool(uint32_t threads);
  ~ThreadPool();

  uint32_t threads() const { return static_cast<uint32_t>(helpers_.size()) + 1; }

  /// Calls `task(index)` for each index below `count`, starting them in order, and returns when all have
  /// ended. One thread may call it at a time. Tasks must not throw.
  template <class Task>
  void run(size_t count, const Task& task) {
    run(Loop{count, &task,
             [](const void* erased, size_t index) { (*static_cast<const Task*>(erased))(index); }});
  }

 private:
  struct Loop {
    size_t count = 0;
    const void* task = nullptr;
    void (*call)(const void* task, size_t index) = nullptr;
  };

  static constexpr int32_t stopping = -1;

  void run(const Loop& loop);
  /// Runs tasks until none is unclaimed. False once the pool is stopping.
  bool work();
  void stop();

  /// Read only by a thread that holds a task, and written only when none does.
  Loop loop_;
  alignas(64) std::atomic<int32_t> unclaimed_ = 0;
  alignas(64) std::atomic<int32_t> unfinished_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace reprise
