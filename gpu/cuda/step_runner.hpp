#pragma once

#include <map>

#include "gpu/cuda/cuda_device.hpp"

namespace reprise::cuda {

/// Runs steps. Launching a decode step's hundreds of short kernels one by one would take about as long as
/// running them, so they are replayed from a graph, one for each size of batch.
class StepRunner {
 public:
  /// All three outlive the runner.
  StepRunner(const CudaModel& model, const EngineInfo& info, const Buffer& pool);

  /// Loads cuBLAS's kernels and captures the graphs for up to `sequences`. Otherwise that would slow the
  /// first steps of each shape, and mislead the worker's cost model. It overwrites the pool.
  void warm_up(uint32_t sequences);

  StepResult run(const Step& step);

 private:
  void queue_forward_pass(const TokenBatch& batch);

  const CudaModel& model_;
  const EngineInfo& info_;
  CudaDevice device_;
  ForwardPass<CudaDevice> forward_;
  std::map<uint32_t, Graph> graphs_;
  const std::byte* graph_inputs_ = nullptr;
};

}  // namespace reprise::cuda
