#include "gpu/cpu/thread_pool.hpp"

#include <chrono>
#include <string>
#include <system_error>

#include "gpu/cpu/layout.hpp"
#include "gpu/cpu/tuning.hpp"
#include "gpu/job_thread.hpp"
#include "schema/error.hpp"

namespace reprise {
namespace {

/// Spins briefly before it sleeps, since waking a thread costs as much as a decode step's tasks. It yields
/// while it spins, so that on a busy machine the time goes to a thread that has work.
void await_change(const std::atomic<int32_t>& value, int32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + tuning::cpu_spin_time;
  while (value.load() == old && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  value.wait(old);
}

}  // namespace

ThreadPool::ThreadPool(uint32_t threads) : parts_(threads) {
  try {
    for (uint32_t part = 1; part < threads; ++part) helpers_.emplace_back([this, part] { help(part); });
  } catch (const std::system_error& failure) {
    stop();
    throw Error::invalid("cannot start " + std::to_string(threads) + " threads: " + failure.what());
  }
}

ThreadPool::~ThreadPool() {
  stop();
}

void ThreadPool::stop() {
  stopping_ = true;
  wake_helpers();
}

void ThreadPool::wake_helpers() {
  ++generation_;
  generation_.notify_all();
}

void ThreadPool::run(const Loop& loop) {
  if (loop.count <= 1 || helpers_.empty()) {
    for (size_t index = 0; index < loop.count; ++index) loop.call(loop.task, index);
    return;
  }
  loop_ = loop;
  unfinished_ = static_cast<int32_t>(loop.count);
  for (size_t part = 0; part < parts_.size(); ++part)
    parts_[part].unclaimed = static_cast<int32_t>(start_of(part + 1) - start_of(part));
  wake_helpers();
  work(0);
  for (int32_t left = unfinished_; left != 0; left = unfinished_) await_change(unfinished_, left);
}

size_t ThreadPool::start_of(size_t part) const {
  return cpu::divide_up(loop_.count * part, parts_.size());
}

void ThreadPool::work(size_t own_part) {
  int32_t done = 0;
  for (size_t visited = 0; visited < parts_.size(); ++visited) {
    const size_t part = (own_part + visited) % parts_.size();
    std::atomic<int32_t>& unclaimed = parts_[part].unclaimed;
    for (int32_t left = unclaimed; left > 0; left = unclaimed) {
      // If `left` dates from an earlier loop and happens to match, the claim is on this loop, and is as good.
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      loop_.call(loop_.task, start_of(part + 1) - static_cast<size_t>(left));
      ++done;
    }
  }
  if (done > 0 && unfinished_.fetch_sub(done) == done) unfinished_.notify_one();
}

void ThreadPool::help(size_t own_part) {
  name_engine_thread();
  for (int32_t seen = generation_; !stopping_; seen = generation_) {
    work(own_part);
    await_change(generation_, seen);
  }
}

}  // namespace reprise
