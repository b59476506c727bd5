#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gpu/model/config/model_config.hpp"
#include "schema/error.hpp"

namespace reprise {

inline constexpr uint32_t cuda_max_head_size = 256;

/// Gives the model as the CUDA kernels can run it, or throws an `Error` that names what they lack.
///
/// They have no sliding window, so a model that lacks nothing else is limited to one window, within which
/// attention is full.
inline ModelConfig fit_to_cuda(ModelConfig config) {
  bool has_wide_heads = false;
  for (LayerSpec& layer : config.layers) {
    AttentionSpec* attention = layer.attention();
    if (attention == nullptr) continue;
    config.context_tokens = std::min(config.context_tokens, attention->window.value_or(UINT32_MAX));
    attention->window.reset();
    has_wide_heads = has_wide_heads || attention->head_size > cuda_max_head_size;
  }
  std::vector<std::string_view> missing = config.extensions();
  const std::string wide_heads = fmt::format("heads wider than {}", cuda_max_head_size);
  if (has_wide_heads) missing.emplace_back(wide_heads);
  // Widening them to bf16 would round them again, and take up to four times the memory.
  if (config.is_quantized) missing.emplace_back("quantized weights");
  if (missing.empty()) return config;
  throw Error::invalid(fmt::format(
      R"(the CUDA engine cannot run this {} model, which has {}. To use the CPU, pass --device cpu, or give the worker device = "cpu")",
      config.family, fmt::join(missing, ", ")));
}

}  // namespace reprise
