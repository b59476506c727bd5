#include "gpu/cpu/cpu_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "gpu/cpu/cache_layout.hpp"
#include "gpu/cpu/tuning.hpp"
#include "gpu/cpu/weight_packer.hpp"
#include "schema/error.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

/// Raise this with any change to the kernels that can change a bit of a page.
constexpr int numerics_version = 2;

const cpu::Kernels& kernels_named(std::string_view instruction_set) {
  const auto& supported = cpu::supported_kernels();
  if (instruction_set.empty()) return supported.front();
  const auto found = std::ranges::find(supported, instruction_set, &cpu::Kernels::instruction_set);
  if (found != supported.end()) return *found;
  throw Error::invalid(fmt::format("this CPU has no instruction set {}, only {}", in_quotes(instruction_set),
                                   fmt::join(cpu_instruction_sets(), ", ")));
}

FormatId format_of(const CpuModel& model, const CacheSpec& cache, uint32_t kv_bits) {
  std::string text =
      fmt::format("cpu int16 version={} isa={} block={} group={} range={} weights={} {}", numerics_version,
                  model.kernels.instruction_set, tuning::block_tokens, cpu::group_inputs, cpu::range_tokens,
                  model.weights_digest, model.info.config.describe());
  if (kv_bits != default_kv_bits) text += fmt::format(" kv_bits={}", kv_bits);
  if (cache.is_hybrid()) {
    text += fmt::format(" window={}x{} state={} tile={}", cache.window_pages, cache.window_blocks,
                        cache.state_pages, cpu::state_tile_columns);
  }
  return format_id(text);
}

}  // namespace

std::vector<std::string_view> cpu_instruction_sets() {
  std::vector<std::string_view> names;
  for (const auto& kernels : cpu::supported_kernels()) names.push_back(kernels.instruction_set);
  return names;
}

std::shared_ptr<const CpuModel> load_cpu_model(const ModelConfig& config, TensorSource& source,
                                               std::string_view instruction_set) {
  const cpu::Kernels& kernels = kernels_named(instruction_set);
  const cpu::WeightPacker packer(config, source);
  const size_t weight_bytes = packer.matrix_bytes() + packer.vector_bytes();
  // Memory is provided on first use, so a model that is too large would be killed halfway, without a word.
  if (weight_bytes > machine_memory_bytes()) {
    throw Error::invalid(fmt::format("the weights in {} need {} MiB, but this machine has {} MiB of memory",
                                     source.origin(), weight_bytes >> 20, machine_memory_bytes() >> 20));
  }

  Memory memory(packer.matrix_bytes());
  auto weights = packer.pack(kernels, memory.as<std::byte>());

  const bool has_experts =
      std::ranges::any_of(config.layers, [](auto& layer) { return layer.experts.has_value(); });
  CpuModelInfo info{.config = config,
                    .instruction_set = kernels.instruction_set,
                    .weight_bytes = weight_bytes,
                    .step_tokens = has_experts ? tuning::cpu_expert_step_tokens : tuning::cpu_step_tokens};
  return std::make_shared<CpuModel>(std::move(info), kernels, source.digest(), std::move(memory),
                                    std::move(weights));
}

const CpuModelInfo& info_of(const CpuModel& model) {
  return model.info;
}

CpuCacheInfo cache_info_of(const CpuModel& model, uint32_t kv_bits) {
  if (!is_valid_kv_bits(kv_bits))
    throw Error::invalid(fmt::format("--kv-bits must be 8 or 16, not {}", kv_bits));
  const cpu::CacheLayout layout(model.info.config, kv_bits);
  return {layout.page_bytes(), layout.spec(), format_of(model, layout.spec(), kv_bits)};
}

}  // namespace reprise
