#pragma once

#include <map>
#include <span>

#include "apps/bench/gpu/step_load.hpp"
#include "gpu/engine_wait.hpp"

namespace reprise::bench {

/// Times an engine through its interface, and checks what it computes meanwhile.
class EngineBench {
 public:
  /// Computes the first sequence, in chunks that no load has, and keeps its log-probabilities where each load
  /// ends. All three outlive this.
  EngineBench(Engine& engine, const LoadLayout& layout, std::span<const StepLoad> loads);

  struct Measured {
    double seconds = 0;
    /// Of the likeliest tokens' log-probabilities from those kept: the root mean square, for the worst
    /// sequence.
    double error = 0;
  };

  /// The other sequences first get their KV from the first, by way of the host, so the error covers that too.
  Measured measure(const StepLoad& load);

  /// Bytes a second, for scattered pages.
  double offload_rate();
  double restore_rate();

 private:
  StepResult run(const std::vector<Step>& steps);
  void copy(PageCopyCall direction, std::span<const Page> pages);
  double copy_rate(PageCopyCall direction);

  Engine& engine_;
  const LoadLayout& layout_;
  /// The first of the first sequence, and host memory for so many.
  std::vector<Page> copied_pages_;
  std::span<std::byte> host_;
  /// By the end of a load, and then by token.
  std::map<uint32_t, std::vector<float>> expected_;
};

}  // namespace reprise::bench
