#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

namespace reprise {

/// Runs loops in parallel. Each thread starts on its own part of the indexes, so that from loop to loop it
/// finds its data in its own cache. Then it helps with the others', so a loop never waits for a thread that
/// is asleep or has no core, unless that thread holds a task. Idle threads look for work briefly, then sleep.
class ThreadPool {
 public:
  /// `threads` counts the caller of `run`. Throws an `Error` if the system will not start the others.
  explicit ThreadPool(uint32_t threads);
  ~ThreadPool();

  uint32_t threads() const { return static_cast<uint32_t>(parts_.size()); }

  /// Calls `task(index)` for each index below `count`, starting each part's in order, and returns when all
  /// have ended. One thread may call it at a time. Tasks must not throw.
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

  struct alignas(64) Part {
    std::atomic<int32_t> unclaimed;
  };

  void run(const Loop& loop);
  size_t start_of(size_t part) const;
  /// Runs tasks until none is unclaimed.
  void work(size_t own_part);
  void help(size_t own_part);
  void stop();
  void wake_helpers();

  /// Read only by a thread that holds a task, and written only when none does.
  Loop loop_;
  std::vector<Part> parts_;
  std::atomic<bool> stopping_ = false;
  /// Incremented to wake the helpers, for a new loop or a stop.
  alignas(64) std::atomic<int32_t> generation_ = 0;
  alignas(64) std::atomic<int32_t> unfinished_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace reprise
