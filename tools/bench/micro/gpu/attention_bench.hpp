#pragma once

#include "gpu/cuda/cuda_device.hpp"
#include "tools/bench/micro/gpu/step_load.hpp"

namespace reprise::bench {

/// Times attention alone, as a step plans and queues it, over a pool of random KV.
class AttentionBench {
 public:
  /// The arguments must outlive this.
  AttentionBench(const CudaModel& model, const EngineInfo& engine, const LoadLayout& layout);

  /// The time for one layer. It is the mean over all layers, so that none finds its KV in the L2 cache.
  double seconds_for(const StepLoad& load);

 private:
  const CudaModel& model_;
  const EngineInfo& engine_;
  const LoadLayout& layout_;
  cuda::Buffer pool_;
  cuda::CudaDevice device_;
  ForwardPass<cuda::CudaDevice> forward_;
  cuda::Activations output_;
};

}  // namespace reprise::bench
