#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "gpu/cuda/tuning.hpp"
#include "gpu/engine.hpp"
#include "gpu/model/config/model_config.hpp"
#include "gpu/model/loaders/tensor_source.hpp"

namespace reprise {

/// The GPUs found on this machine.
struct DetectedGpus {
  /// Throws an `Error` that says why, unless `gpu` is usable.
  void require(uint32_t gpu) const;

  /// The numbers of the GPUs that this build can use, as CUDA counts them.
  std::vector<uint32_t> usable;
  /// Why no GPU is usable, or why one is left out. Else empty.
  std::string unusable_reason;
  /// Whether there is a GPU at all, usable or not.
  bool has_gpu = false;
};

/// Works on any machine and in any build.
DetectedGpus detect_gpus();

/// Weights on one GPU. They never change, so all the engines there share them.
class CudaModel;

/// Throws an `Error` if the tensors are at fault or do not fit, or if the GPU is not usable.
std::shared_ptr<const CudaModel> load_cuda_model(const ModelConfig& config, TensorSource& source,
                                                 uint32_t gpu);

/// Runs each kernel on the GPU and on the CPU, with small random weights and the heads of `config`. Throws an
/// `Error` that names the first to differ. Gives the largest difference, as a share of the row's length.
double check_cuda_kernels(const ModelConfig& config, uint32_t gpu);

struct CudaModelInfo {
  ModelConfig config;
  uint32_t gpu = 0;
  std::string gpu_name;
  size_t weight_bytes = 0;
  size_t kv_bytes_per_token = 0;
  FormatId format{};
};

const CudaModelInfo& info_of(const CudaModel& model);

struct CudaOptions {
  /// The pool's size, rounded down to whole pages.
  uint32_t kv_tokens = 0;
  uint32_t step_tokens = tuning::cuda_step_tokens;
  /// At most `step_tokens`.
  uint32_t step_samples = tuning::cuda_step_samples;
  /// Unless 0, the engine is warmed up at construction for steps of up to this many sequences.
  uint32_t warm_sequences = 0;
};

/// The largest pool for an engine that gets an equal share, among `engines`, of the memory that is free now.
/// Throws an `Error` if that holds no page.
uint32_t affordable_kv_tokens(const std::shared_ptr<const CudaModel>& model, uint32_t engines);

/// Throws an `Error` if the GPU cannot meet the options. A GPU that fails later ends the process, since CUDA
/// cannot be used again in it.
std::unique_ptr<Engine> make_cuda_engine(std::shared_ptr<const CudaModel> model, CudaOptions options);

}  // namespace reprise
