#include "gpu/cpu/cpu_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace reprise {
namespace {

/// Raise this with any change to the kernels that can change a bit of a page.
constexpr int numerics_version = 1;

const cpu::Kernels& kernels_named(std::string_view instruction_set) {
  const auto& supported = cpu::supported_kernels();
  if (instruction_set.empty()) return supported.front();
  const auto found = std::ranges::find(supported, instruction_set, &cpu::Kernels::instruction_set);
  if (found != supported.end()) return *found;
  throw Error::invalid(fmt::format("this CPU has no instruction set {}, only {}", in_quotes(instruction_set),
                                   fmt::join(cpu_instruction_sets(), ", ")));
}

/// Takes tensors into memory, for `Weights::load`.
struct Packer {
  Checkpoint& checkpoint;
  const cpu::Kernels& kernels;
  size_t bytes = 0;

  cpu::PackedMatrix operator()(const StackedTensors& stack) {
    cpu::PackedMatrix matrix(stack, checkpoint, kernels);
    bytes += matrix.bytes();
    return matrix;
  }

  std::vector<float> operator()(const Tensor& tensor) {
    std::vector<float> values;
    checkpoint.read_rows(tensor, [&](std::span<const float> row) { values.assign(row.begin(), row.end()); });
    bytes += std::span(values).size_bytes();
    return values;
  }
};

/// Memory is provided on first use, so without this check a model that is too large would be killed halfway.
void check_model_fits(const ModelConfig& config, const std::filesystem::path& folder) {
  const size_t layer_rows = size_t{config.qkv_size()} + config.query_size() + size_t{3} * config.mlp_size;
  const size_t rows =
      config.layers * layer_rows + size_t{config.vocabulary_size} * (config.tied_head ? 1 : 2);
  const size_t bytes = rows * config.hidden_size * sizeof(int16_t);
  if (bytes <= machine_memory_bytes()) return;
  throw Error::invalid(fmt::format("{} describes {} MiB of weights, but this machine has {} MiB of memory",
                                   (folder / "config.json").string(), bytes >> 20,
                                   machine_memory_bytes() >> 20));
}

}  // namespace

std::vector<std::string_view> cpu_instruction_sets() {
  std::vector<std::string_view> names;
  for (const auto& kernels : cpu::supported_kernels()) names.push_back(kernels.instruction_set);
  return names;
}

std::shared_ptr<const CpuModel> load_cpu_model(const std::filesystem::path& folder,
                                               std::string_view instruction_set) {
  const cpu::Kernels& kernels = kernels_named(instruction_set);
  const auto config = ModelConfig::load(folder);
  check_model_fits(config, folder);
  Checkpoint checkpoint(folder);
  Packer packer{checkpoint, kernels};
  auto weights = CpuModel::PackedWeights::load(config, checkpoint, packer);

  const size_t page_bytes = cpu::HeadLayout(config.head_size).bytes() * config.kv_heads * config.layers;
  const auto format =
      format_id(fmt::format("cpu int16 version={} isa={} block={} group={} range={} weights={} {}",
                            numerics_version, kernels.instruction_set, limits::block_tokens,
                            cpu::group_inputs, cpu::range_tokens, checkpoint.digest(), config.describe()));
  CpuModelInfo info{config, kernels.instruction_set, packer.bytes, page_bytes / limits::block_tokens, format};
  return std::make_shared<CpuModel>(std::move(info), kernels, std::move(weights));
}

const CpuModelInfo& info_of(const CpuModel& model) {
  return model.info;
}

}  // namespace reprise
