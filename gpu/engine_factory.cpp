#include "gpu/engine_factory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpu/cpu/memory.hpp"
#include "gpu/cuda/supported_models.hpp"
#include "gpu/model/loaders/model_tensors.hpp"
#include "schema/error.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

/// The pages that a CPU worker's pool should have if memory allows.
size_t roomy_pages(const CpuModelInfo& model, const CacheSpec& cache) {
  // Enough for a whole context and for several agents' histories.
  constexpr uint32_t history_tokens = 65'536;
  const size_t full_pages = std::max(history_tokens, model.config.context_tokens) / tuning::block_tokens;

  constexpr size_t running_sequences = 16;
  constexpr size_t checkpoints = 64;
  const uint32_t blocks = model.config.context_tokens / tuning::block_tokens + 1;
  return full_pages +
         running_sequences *
             cache.working_pages(blocks, step_blocks(model.step_tokens, tuning::block_tokens)) +
         checkpoints * cache.checkpoint_pages(blocks);
}

}  // namespace

void check_gpu_kv_bits(uint32_t kv_bits) {
  if (kv_bits == default_kv_bits) return;
  throw Error::invalid(fmt::format(
      R"(a GPU's KV has 16 bits, not {}. Leave out --kv-bits or kv_bits, or use the CPU: pass --device cpu, or give the worker device = "cpu")",
      kv_bits));
}

EngineFactory::EngineFactory(Device device, const std::filesystem::path& model, ModelLoadOptions options) {
  const bool is_cpu = device.kind == Device::Kind::cpu;
  ensure(is_cpu || device.kind == Device::Kind::cuda, "an engine's device has been chosen");
  ModelConfig config = ModelConfig::load(model);
  if (!is_cpu) config = fit_to_cuda(std::move(config));
  if (!is_cpu && options.self_check) check_cuda_kernels(config, device.gpu);
  const auto tensors = open_tensors(model, config);
  if (is_cpu) {
    weights_ = load_cpu_model(config, *tensors, options.instruction_set);
  } else {
    weights_ = load_cuda_model(config, *tensors, device.gpu);
  }
}

std::unique_ptr<Engine> EngineFactory::make_engine(const EngineOptions& options) const {
  if (const auto* weights = std::get_if<CpuWeights>(&weights_))
    return make_cpu_engine(
        *weights, {.threads = options.threads, .kv_tokens = options.kv_tokens, .kv_bits = options.kv_bits});
  check_gpu_kv_bits(options.kv_bits);
  return make_cuda_engine(std::get<CudaWeights>(weights_), {.kv_tokens = options.kv_tokens,
                                                            .step_tokens = options.step_tokens,
                                                            .step_samples = options.step_samples,
                                                            .warm_sequences = options.warm_sequences});
}

uint32_t EngineFactory::default_kv_tokens(uint32_t engines, uint32_t kv_bits) const {
  if (const auto* weights = std::get_if<CudaWeights>(&weights_))
    return affordable_kv_tokens(*weights, engines);
  // The pools take at most half of the memory that the weights leave.
  const CpuModelInfo& model = info_of(*std::get<CpuWeights>(weights_));
  const CpuCacheInfo cache = cache_info_of(*std::get<CpuWeights>(weights_), kv_bits);
  const size_t memory_bytes = machine_memory_bytes();
  const size_t spare_bytes = memory_bytes - std::min(memory_bytes, model.weight_bytes);
  const size_t pages = std::min(spare_bytes / 2 / engines / cache.page_bytes, roomy_pages(model, cache.spec));
  return static_cast<uint32_t>(std::clamp<size_t>(cache.tokens_in(pages), tuning::block_tokens, UINT32_MAX));
}

size_t EngineFactory::weight_bytes() const {
  return std::visit([](const auto& weights) { return info_of(*weights).weight_bytes; }, weights_);
}

uint32_t EngineFactory::pages_per_block(uint32_t kv_bits) const {
  const auto* weights = std::get_if<CpuWeights>(&weights_);
  return weights == nullptr ? 1 : 1 + cache_info_of(**weights, kv_bits).spec.window_pages;
}

size_t EngineFactory::kv_bytes_per_token(uint32_t kv_bits) const {
  if (const auto* weights = std::get_if<CudaWeights>(&weights_)) return info_of(**weights).kv_bytes_per_token;
  const size_t page_bytes = cache_info_of(*std::get<CpuWeights>(weights_), kv_bits).page_bytes;
  return pages_per_block(kv_bits) * page_bytes / tuning::block_tokens;
}

std::string EngineFactory::describe_device(const EngineOptions& options) const {
  const std::string kv_size =
      options.kv_bits == default_kv_bits ? "" : fmt::format(", {}-bit KV", options.kv_bits);
  if (const auto* weights = std::get_if<CpuWeights>(&weights_))
    return fmt::format("the CPU ({}, {} threads{})", info_of(**weights).instruction_set, options.threads,
                       kv_size);
  const CudaModelInfo& model = info_of(*std::get<CudaWeights>(weights_));
  return fmt::format("cuda:{} ({})", model.gpu, model.gpu_name);
}

}  // namespace reprise
