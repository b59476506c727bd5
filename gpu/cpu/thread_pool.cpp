#include "gpu/cpu/thread_pool.hpp"

#include <chrono>
#include <string>
#include <system_error>

#include "gpu/model/job_thread.hpp"
#include "schema/error.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

/// Waking a thread costs as much as a decode step's tasks do, so it stays awake between them. It yields as
/// it looks, so that on a crowded machine the time goes to a thread that has work.
void await_change(const std::atomic<int32_t>& value, int32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + tuning::cpu_spin_time;
  while (value.load() == old && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  value.wait(old);
}

}  // namespace

ThreadPool::ThreadPool(uint32_t threads) {
  try {
    for (uint32_t started = 1; started < threads; ++started) {
      helpers_.emplace_back([this] {
        name_engine_thread();
        while (work()) await_change(unclaimed_, 0);
      });
    }
  } catch (const std::system_error& failure) {
    stop();
    throw Error::invalid("cannot start " + std::to_string(threads) + " threads: " + failure.what());
  }
}

ThreadPool::~ThreadPool() {
  stop();
}

void ThreadPool::stop() {
  unclaimed_ = stopping;
  unclaimed_.notify_all();
}

void ThreadPool::run(const Loop& loop) {
  if (loop.count <= 1 || helpers_.empty()) {
    for (size_t index = 0; index < loop.count; ++index) loop.call(loop.task, index);
    return;
  }
  loop_ = loop;
  unfinished_ = static_cast<int32_t>(loop.count);
  unclaimed_ = static_cast<int32_t>(loop.count);
  unclaimed_.notify_all();
  work();
  for (int32_t left = unfinished_; left != 0; left = unfinished_) await_change(unfinished_, left);
}

bool ThreadPool::work() {
  int32_t left = unclaimed_;
  while (left > 0) {
    // If `left` dates from an earlier loop and happens to match, the claim is on this loop, and is as good.
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    loop_.call(loop_.task, loop_.count - static_cast<size_t>(left));
    if (--unfinished_ == 0) unfinished_.notify_one();
    left = unclaimed_;
  }
  return left != stopping;
}

}  // namespace reprise
