#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "schema/time.hpp"

namespace reprise {

/// A thread pool for blocking disk I/O: several readers, and one thread that makes changes, in order. No
/// change begins while a read waits.
class DiskThreads {
 public:
  using Job = std::move_only_function<void()>;

  DiskThreads(unsigned readers, Duration flush_wait);
  DiskThreads(const DiskThreads&) = delete;
  DiskThreads& operator=(const DiskThreads&) = delete;
  /// Drops the reads that wait, and gives the changes `flush_wait` to finish. A thread that is stuck then is
  /// left behind, so a job must own all that it uses.
  ~DiskThreads();

  void read(std::vector<Job> jobs);
  void change(Job job);

  /// Tells a long job that the destructor has begun.
  std::stop_token closing() const;

 private:
  struct Queues;

  Duration flush_wait_;
  std::shared_ptr<Queues> queues_;
  std::vector<std::jthread> threads_;
};

}  // namespace reprise
