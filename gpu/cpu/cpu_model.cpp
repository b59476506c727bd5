#include "gpu/cpu/cpu_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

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

/// A dry run of `ModelWeights::load`: it finds any missing or misshapen tensor before the first is read.
struct Measurer {
  size_t matrix_bytes = 0;
  size_t vector_bytes = 0;

  size_t operator()(const StackedTensors& stack) {
    return matrix_bytes += cpu::PackedMatrix::bytes_for(stack);
  }
  size_t operator()(const Tensor& tensor) { return vector_bytes += tensor.columns * sizeof(float); }
};

struct Packer {
  TensorSource& source;
  const cpu::Kernels& kernels;
  std::byte* storage;

  cpu::PackedMatrix operator()(const StackedTensors& stack) {
    return {stack, source, kernels, std::exchange(storage, storage + cpu::PackedMatrix::bytes_for(stack))};
  }

  std::vector<float> operator()(const Tensor& tensor) const {
    std::vector<float> values;
    source.read_rows(tensor, [&](std::span<const float> row) { values.assign(row.begin(), row.end()); });
    return values;
  }
};

}  // namespace

std::vector<std::string_view> cpu_instruction_sets() {
  std::vector<std::string_view> names;
  for (const auto& kernels : cpu::supported_kernels()) names.push_back(kernels.instruction_set);
  return names;
}

std::shared_ptr<const CpuModel> load_cpu_model(const ModelConfig& config, TensorSource& source,
                                               std::string_view instruction_set) {
  const cpu::Kernels& kernels = kernels_named(instruction_set);
  Measurer measurer;
  ModelWeights<size_t, size_t>::load(config, source, measurer);
  const size_t weight_bytes = measurer.matrix_bytes + measurer.vector_bytes;
  // Memory is provided on first use, so a model that is too large would be killed halfway, without a word.
  if (weight_bytes > machine_memory_bytes()) {
    throw Error::invalid(fmt::format("the weights in {} need {} MiB, but this machine has {} MiB of memory",
                                     source.origin(), weight_bytes >> 20, machine_memory_bytes() >> 20));
  }

  Memory memory(measurer.matrix_bytes);
  Packer packer{source, kernels, memory.as<std::byte>()};
  auto weights = CpuModel::PackedWeights::load(config, source, packer);

  const size_t page_bytes = cpu::HeadLayout(config.head_size).bytes() * config.kv_heads * config.layers;
  const auto format =
      format_id(fmt::format("cpu int16 version={} isa={} block={} group={} range={} weights={} {}",
                            numerics_version, kernels.instruction_set, tuning::block_tokens,
                            cpu::group_inputs, cpu::range_tokens, source.digest(), config.describe()));
  CpuModelInfo info{config, kernels.instruction_set, weight_bytes, page_bytes / tuning::block_tokens, format};
  return std::make_shared<CpuModel>(std::move(info), kernels, std::move(memory), std::move(weights));
}

const CpuModelInfo& info_of(const CpuModel& model) {
  return model.info;
}

}  // namespace reprise
