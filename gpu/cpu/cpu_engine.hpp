#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "gpu/engine.hpp"
#include "gpu/kv_bits.hpp"
#include "gpu/model/config/model_config.hpp"
#include "gpu/model/loaders/tensor_source.hpp"

namespace reprise {

/// Packed weights. They never change, so all the engines of a process share them.
class CpuModel;

/// The instruction sets that this build has kernels for and this CPU runs, fastest first.
std::vector<std::string_view> cpu_instruction_sets();

/// Packs the weights for the fastest instruction set, unless one is named. Throws an `Error` that names the
/// file and the tensor at fault.
std::shared_ptr<const CpuModel> load_cpu_model(const ModelConfig& config, TensorSource& source,
                                               std::string_view instruction_set = {});

struct CpuModelInfo {
  ModelConfig config;
  std::string_view instruction_set;
  size_t weight_bytes = 0;
  uint32_t step_tokens = 0;
};

const CpuModelInfo& info_of(const CpuModel& model);

/// A model's pages, with one size of KV.
struct CpuCacheInfo {
  /// The pool for so many tokens' KV in every layer, and for one sequence's states. So a sequence of that
  /// length always fits. `tokens_in` is the inverse.
  size_t pages_for(size_t kv_tokens) const;
  size_t tokens_in(size_t pages) const;

  size_t page_bytes = 0;
  CacheSpec spec;
  FormatId format{};
};

/// Throws an `Error` unless `kv_bits` is valid.
CpuCacheInfo cache_info_of(const CpuModel& model, uint32_t kv_bits);

struct CpuOptions {
  uint32_t threads = 1;
  /// The pool's size, rounded down to whole pages. Memory is taken from the system as pages are first used.
  uint32_t kv_tokens = 0;
  uint32_t kv_bits = default_kv_bits;
};

/// Throws an `Error` if this machine cannot meet the options.
std::unique_ptr<Engine> make_cpu_engine(std::shared_ptr<const CpuModel> model, CpuOptions options);

}  // namespace reprise
