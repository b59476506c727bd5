// Takes the place of the CUDA engine in a build without nvcc.

#include "gpu/cuda/cuda_engine.hpp"
#include "gpu/cuda/driver.hpp"
#include "schema/error.hpp"

namespace reprise {
namespace {

[[noreturn]] void refuse() {
  throw Error::invalid(detect_gpus().unusable_reason);
}

}  // namespace

void DetectedGpus::require(uint32_t gpu) const {
  throw Error::invalid("cannot use cuda:" + std::to_string(gpu) + ": " + unusable_reason);
}

DetectedGpus detect_gpus() {
  return {.unusable_reason = "this build has no CUDA support; build again with nvcc 12 or later on the path",
          .has_gpu = cuda::is_gpu_present()};
}

std::shared_ptr<const CudaModel> load_cuda_model(const ModelConfig& /*config*/, TensorSource& /*source*/,
                                                 uint32_t /*gpu*/) {
  refuse();
}

double check_cuda_kernels(const ModelConfig& /*config*/, uint32_t /*gpu*/) {
  refuse();
}

const CudaModelInfo& info_of(const CudaModel& /*model*/) {
  refuse();
}

uint32_t affordable_kv_tokens(const std::shared_ptr<const CudaModel>& /*model*/, uint32_t /*engines*/) {
  refuse();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps it
std::unique_ptr<Engine> make_cuda_engine(std::shared_ptr<const CudaModel> /*model*/,
                                         CudaOptions /*options*/) {
  refuse();
}

}  // namespace reprise
