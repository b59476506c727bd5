#pragma once

#include <functional>
#include <memory>

#include "apps/vllm/copier.hpp"
#include "gpu/job_thread.hpp"

namespace reprise::connector {

/// Runs what an actor must not wait for: copies and checksums. Tasks that have not begun at its end are
/// dropped.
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
