#pragma once

#include <map>
#include <memory>

#include "apps/node/cluster_spec.hpp"
#include "apps/node/model_store.hpp"
#include "gpu/cuda/cuda_engine.hpp"

namespace reprise {

/// Puts each of the node's workers on the CPU or on one GPU, and logs why if there is no GPU.
/// Throws an `Error` if one names a GPU that is not usable, or would take any and none is.
void assign_devices(NodeSpec& node);

struct GpuWorker {
  std::shared_ptr<const CudaModel> weights;
  CudaOptions engine;
  uint32_t host_tokens = 0;
};

/// For the workers that are assigned to GPUs: checks the kernels, loads the weights and divides the memory
/// that is left. Throws an `Error` if a GPU fails its check or is too small.
std::map<const WorkerSpec*, GpuWorker> prepare_gpus(const NodeSpec& node, const ModelStore& models);

}  // namespace reprise
