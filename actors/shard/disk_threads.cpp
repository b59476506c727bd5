#include "actors/shard/disk_threads.hpp"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <utility>

#include "schema/log.hpp"

namespace reprise {

struct DiskThreads::Queues {
  Job next_read() {
    std::unique_lock lock(mutex);
    read_ready.wait(lock, [&] { return closing.stop_requested() || !reads.empty(); });
    if (reads.size() == 1 && !changes.empty()) change_ready.notify_one();
    return take(reads);
  }

  Job next_change() {
    std::unique_lock lock(mutex);
    change_ready.wait(lock, [&] { return closing.stop_requested() || (reads.empty() && !changes.empty()); });
    return take(changes);
  }

  static Job take(std::deque<Job>& queue) {
    if (queue.empty()) return nullptr;
    Job job = std::move(queue.front());
    queue.pop_front();
    return job;
  }

  void serve(Job (Queues::*next)()) {
    // Signals are for other threads to take. A file size limit then fails a write, and not the process.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    while (Job job = (this->*next)()) job();
    const std::scoped_lock lock(mutex);
    ++ended_threads;
    thread_ended.notify_one();
  }

  std::mutex mutex;
  std::condition_variable read_ready;
  std::condition_variable change_ready;
  std::condition_variable thread_ended;
  std::deque<Job> reads;
  std::deque<Job> changes;
  std::stop_source closing;
  size_t ended_threads = 0;
};

DiskThreads::DiskThreads(unsigned readers, Duration flush_wait)
    : flush_wait_(flush_wait), queues_(std::make_shared<Queues>()) {
  threads_.emplace_back(&Queues::serve, queues_, &Queues::next_change);
  for (unsigned reader = 0; reader < readers; ++reader)
    threads_.emplace_back(&Queues::serve, queues_, &Queues::next_read);
}

DiskThreads::~DiskThreads() {
  std::unique_lock lock(queues_->mutex);
  queues_->closing.request_stop();
  queues_->reads.clear();
  queues_->read_ready.notify_all();
  queues_->change_ready.notify_all();
  const auto have_all_ended = [&] { return queues_->ended_threads == threads_.size(); };
  if (queues_->thread_ended.wait_for(lock, flush_wait_, have_all_ended)) return;

  log::warn("the cache's disk did not finish within {:g} s; {} pending changes are dropped",
            Seconds(flush_wait_).count(), queues_->changes.size());
  queues_->changes.clear();
  for (std::jthread& thread : threads_) thread.detach();
}

void DiskThreads::read(std::vector<Job> jobs) {
  std::unique_lock lock(queues_->mutex);
  for (Job& job : jobs) queues_->reads.push_back(std::move(job));
  lock.unlock();
  for (size_t woken = 0; woken < std::min(jobs.size(), threads_.size()); ++woken)
    queues_->read_ready.notify_one();
}

void DiskThreads::change(Job job) {
  const std::scoped_lock lock(queues_->mutex);
  queues_->changes.push_back(std::move(job));
  queues_->change_ready.notify_one();
}

std::stop_token DiskThreads::closing() const {
  return queues_->closing.get_token();
}

}  // namespace reprise
