#pragma once

#include <map>

#include "apps/node/cluster_spec.hpp"
#include "apps/node/model_store.hpp"
#include "gpu/engine_factory.hpp"

namespace reprise {

/// Puts each of the node's workers on the CPU or on one GPU, and logs why if there is no GPU.
/// Throws an `Error` if one names a GPU that is not usable, or would take any and none is.
void assign_devices(NodeSpec& node);

/// A worker's weights, and the sizes of its engine and its host tier.
struct EnginePlan {
  EngineFactory factory;
  EngineOptions options;
  uint32_t host_tokens = 0;
};

/// Loads each model once for each device that a node's workers use, and divides the memory among them. It
/// throws an `Error` if a model cannot be loaded, or a GPU fails its self-check or is too small.
class EnginePlanner {
 public:
  /// Prepares all the GPUs at once. `node` has been through `assign_devices`. Both arguments outlive it.
  EnginePlanner(const NodeSpec& node, const ModelStore& models);

  /// `worker` is one of the node's.
  EnginePlan plan(const WorkerSpec& worker);

 private:
  EnginePlan plan_on_cpu(const WorkerSpec& worker);

  const ModelStore& models_;
  uint32_t worker_count_;
  std::map<const WorkerSpec*, EnginePlan> gpu_plans_;
  /// By model.
  std::map<std::string, EngineFactory> cpu_factories_;
};

}  // namespace reprise
