#pragma once

#include <map>
#include <span>

#include "gpu/engine_wait.hpp"
#include "tools/bench/micro/gpu/step_load.hpp"

namespace reprise::bench {

/// Times an engine through its interface, and checks what it computes meanwhile.
class EngineBench {
 public:
  /// Computes the first sequence, in chunks that no load has, and keeps its log-probabilities where each load
  /// ends. The arguments must outlive this.
  EngineBench(Engine& engine, const LoadLayout& layout, std::span<const StepLoad> loads);

  struct Measured {
    double seconds = 0;
    /// The RMS difference of the top logprobs from the expected ones, for the worst sequence.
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
  /// The first sequence's leading pages, and host memory to hold them.
  std::vector<Page> copied_pages_;
  std::span<std::byte> host_;
  /// The expected logprobs, by the end position of a load and then by token.
  std::map<uint32_t, std::vector<float>> expected_;
};

}  // namespace reprise::bench
