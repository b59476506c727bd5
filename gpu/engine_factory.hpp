#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <variant>

#include "gpu/cpu/cpu_engine.hpp"
#include "gpu/cuda/cuda_engine.hpp"
#include "gpu/device.hpp"

namespace reprise {

struct ModelLoadOptions {
  /// CPU only. Empty selects the fastest.
  std::string_view instruction_set;
  /// GPU only: whether to check the kernels against the CPU's first.
  bool self_check = true;
};

struct EngineOptions {
  /// The KV pool's size, rounded down to whole blocks. A recurrent model's running state comes on top.
  uint32_t kv_tokens = 0;
  /// The size of a stored key or value: 16, or 8 on the CPU.
  uint32_t kv_bits = default_kv_bits;
  /// CPU only.
  uint32_t threads = 1;
  /// GPU only, as in `CudaOptions`.
  uint32_t step_tokens = tuning::cuda_step_tokens;
  uint32_t step_samples = tuning::cuda_step_samples;
  uint32_t warm_sequences = 0;
};

/// Throws an `Error` unless a GPU can hold KV of this size.
void check_gpu_kv_bits(uint32_t kv_bits);

/// Loads a model's weights on one device, and makes engines that share them. Copies share them too. It throws
/// an `Error` if the model's files are wrong, or the device is unusable or too small.
class EngineFactory {
 public:
  /// `device` is the CPU or one particular GPU. `model` is a folder or a GGUF file.
  EngineFactory(Device device, const std::filesystem::path& model, ModelLoadOptions options = {});

  std::unique_ptr<Engine> make_engine(const EngineOptions& options) const;

  /// The KV pool for each of so many engines that share the memory which the weights leave.
  uint32_t default_kv_tokens(uint32_t engines, uint32_t kv_bits = default_kv_bits) const;
  size_t weight_bytes() const;
  /// Both count the windowed layers too.
  uint32_t pages_per_block(uint32_t kv_bits) const;
  size_t kv_bytes_per_token(uint32_t kv_bits = default_kv_bits) const;
  /// Names the hardware for a log: `cuda:0 (NVIDIA H200)`, `the CPU (AVX2, 4 threads, 8-bit KV)`.
  std::string describe_device(const EngineOptions& options) const;

 private:
  using CpuWeights = std::shared_ptr<const CpuModel>;
  using CudaWeights = std::shared_ptr<const CudaModel>;

  std::variant<CpuWeights, CudaWeights> weights_;
};

}  // namespace reprise
