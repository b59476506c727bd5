#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace reprise {

/// Names this thread, so that a profile can tell the engine's time from the actors'.
inline void name_engine_thread() {
  pthread_setname_np(pthread_self(), "reprise-engine");
}

/// A thread that runs jobs in order. Destroying it drops those that have not begun; a job may do that itself.
class JobThread {
 public:
  using Job = std::move_only_function<void()>;

  JobThread() : thread_([queue = queue_] { queue->serve(); }) {}

  ~JobThread() {
    queue_->stop();
    if (thread_.get_id() == std::this_thread::get_id()) thread_.detach();
  }

  void post(Job job) {
    const std::scoped_lock lock(queue_->mutex);
    queue_->jobs.push_back(std::move(job));
    queue_->wake.notify_one();
  }

 private:
  struct Queue {
    void serve() {
      name_engine_thread();
      while (Job job = next()) job();
    }

    Job next() {
      std::unique_lock lock(mutex);
      wake.wait(lock, [&] { return stopped || !jobs.empty(); });
      if (stopped) return nullptr;
      Job job = std::move(jobs.front());
      jobs.pop_front();
      return job;
    }

    void stop() {
      const std::scoped_lock lock(mutex);
      stopped = true;
      wake.notify_one();
    }

    std::mutex mutex;
    std::condition_variable wake;
    std::deque<Job> jobs;
    bool stopped = false;
  };

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::jthread thread_;
};

}  // namespace reprise
