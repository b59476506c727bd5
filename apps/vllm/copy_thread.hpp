#pragma once

#include <functional>
#include <memory>

#include "apps/vllm/copier.hpp"
#include "gpu/job_thread.hpp"

namespace reprise::connector {

/// A thread for the blocking work that an actor must not do: copies and checksums. Destroying it drops the
/// jobs that have not begun.
class CopyThread {
 public:
  using Job = std::move_only_function<void(Copier&)>;

  explicit CopyThread(std::unique_ptr<Copier> copier) : copier_(std::move(copier)) {}

  void post(Job job) {
    thread_.post([this, job = std::move(job)]() mutable { job(*copier_); });
  }

 private:
  std::unique_ptr<Copier> copier_;
  JobThread thread_;
};

}  // namespace reprise::connector
