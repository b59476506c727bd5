#include "gpu/model/loaders/gguf_tensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "gpu/model/config/gguf_config.hpp"
#include "gpu/model/loaders/weight_loader.hpp"

namespace reprise {
namespace {

/// Modules that a file may hold as one, in order, each with its number of outputs.
struct Fusion {
  std::string_view whole;
  std::vector<std::pair<std::string_view, uint32_t>> parts;
};

std::vector<Fusion> fusions_of(const LayerSpec& layer) {
  std::vector<Fusion> fusions;
  if (const AttentionSpec* spec = layer.attention()) {
    const uint32_t queries = (spec->output_gate ? 2 : 1) * spec->query_size();
    fusions.push_back(
        {"attn_qkv", {{"attn_q", queries}, {"attn_k", spec->kv_size()}, {"attn_v", spec->kv_size()}}});
  }
  if (const DeltaNetSpec* spec = layer.delta_net()) {
    fusions.push_back({"attn_qkv_gate", {{"attn_qkv", spec->qkv_size()}, {"attn_gate", spec->value_size()}}});
    fusions.push_back(
        {"ssm_beta_alpha", {{"ssm_beta", spec->value_heads}, {"ssm_alpha", spec->value_heads}}});
  }
  if (const auto& spec = layer.experts)
    fusions.push_back(
        {"ffn_gate_up_exps", {{"ffn_gate_exps", spec->mlp.size}, {"ffn_up_exps", spec->mlp.size}}});
  return fusions;
}

/// For these families the converter reorders each head, so that RoPE pairs neighbours and not halves.
bool has_interleaved_heads(const GgufName& name, const ModelConfig& config) {
  return (config.family == "llama" || config.family == "smollm3") &&
         (name.module == "attn_q" || name.module == "attn_k");
}

/// The converter drops some dimensions of 1.
std::vector<uint32_t> squeezed(std::vector<uint32_t> shape) {
  std::erase(shape, 1);
  return shape;
}

/// Whether a file may have this tensor although the model has no use for it.
bool is_spare(std::string_view name, const ModelConfig& config, uint32_t blocks) {
  if (name == gguf_rope_divisors) return true;
  constexpr std::string_view prefix = "blk.";
  if (!name.starts_with(prefix)) return false;
  uint32_t layer = 0;
  const std::string_view rest(std::from_chars(name.begin() + prefix.size(), name.end(), layer).ptr,
                              name.end());
  // The blocks after the model's layers predict further tokens.
  if (layer >= config.layers.size()) return layer < blocks;
  return !config.layers[layer].is_cached() && (rest.starts_with(".attn_k") || rest.starts_with(".attn_v"));
}

}  // namespace

GgufTensors::GgufTensors(const std::filesystem::path& path, ModelConfig config)
    : loaded_parts_(GgufParts::load(path)), parts_(*loaded_parts_), config_(std::move(config)) {
  for (const GgufHeader& part : parts_.headers()) files_.try_emplace(part.source(), part.source());
  check_tensors();
}

void GgufTensors::check(const GgufParts& parts, ModelConfig config) {
  GgufTensors(parts, std::move(config)).check_tensors();
}

void GgufTensors::check_tensors() {
  auto upload_nothing = [](const auto& /*tensors*/) { return 0; };
  WeightLoader(config_, *this, upload_nothing).load();
  refuse_unused_tensors();
}

/// A tensor such as a bias or a scale changes what the model computes, and must not be passed over.
void GgufTensors::refuse_unused_tensors() const {
  const GgufHeader& metadata = parts_.first();
  const uint32_t blocks =
      metadata.at(fmt::format("{}.block_count", metadata.at("general.architecture").as_string())).as_uint32();
  for (const GgufHeader& part : parts_.headers()) {
    for (const std::string_view name : part.tensors() | std::views::keys) {
      if (!used_.contains(name) && !is_spare(name, config_, blocks))
        throw part.invalid(
            fmt::format("tensor {} is not supported in a {} model", in_quotes(name), config_.family));
    }
  }
}

bool GgufTensors::contains(const std::string& name) const {
  const auto gguf_name = gguf_name_of(name, config_);
  // Experts are always found one by one, so that an error names what the file lacks.
  return gguf_name && (gguf_name->expert || has(place_of(*gguf_name, 0).name));
}

GgufTensors::Place GgufTensors::place_of(const GgufName& name, uint32_t outputs) const {
  if (!name.layer || has(name)) return {name, 0, outputs};
  for (const auto& [whole, parts] : fusions_of(config_.layers.at(*name.layer))) {
    if (!std::ranges::contains(parts | std::views::keys, name.module) || !has(name.with_module(whole)))
      continue;
    Place place{name.with_module(whole)};
    for (const auto& [module, size] : parts) {
      if (module == name.module) place.first_output = place.all_outputs;
      place.all_outputs += size;
    }
    return place;
  }
  return {name, 0, outputs};
}

Tensor GgufTensors::stored(const GgufName& name, const std::vector<uint32_t>& shape) {
  const std::string text = name.text();
  const GgufHeader* part = parts_.part_with(text);
  if (part == nullptr) throw parts_.first().invalid(fmt::format("tensor {} is missing", in_quotes(text)));
  const GgufTensorInfo& info = part->tensors().at(text);
  const auto invalid = [&](std::string_view problem) {
    return part->invalid(fmt::format("tensor {} {}", in_quotes(text), problem));
  };
  if (squeezed(info.shape) != squeezed(shape))
    throw invalid(fmt::format("has shape {}, but the metadata implies {}", info.shape, shape));
  const bool is_matrix = shape.size() > 1 && name.suffix == ".weight" && name.module != "ssm_conv1d";
  if (is_quantized(info.type) && (!is_matrix || info.shape.back() != shape.back()))
    throw invalid("is quantized, which only a linear layer's weights may be");
  used_.insert(text);
  TensorFile* file = files_.empty() ? nullptr : &files_.at(part->source());
  return {file, text, info.type, info.offset, rows_of(shape), shape.back()};
}

Tensor GgufTensors::outputs_of(const GgufName& name, uint32_t outputs, std::optional<uint32_t> inputs) {
  const Place place = place_of(name, outputs);
  std::vector<uint32_t> shape{place.all_outputs};
  if (inputs) shape.push_back(*inputs);
  if (name.expert)
    shape.insert(shape.begin(),
                 config_.layers.at(name.layer.value_or(0)).experts.value_or(ExpertsSpec{}).count);
  Tensor whole = stored(place.name, shape);
  if (!inputs) whole.rows *= std::exchange(whole.columns, 1);
  return whole.row_range(name.expert.value_or(0) * place.all_outputs + place.first_output, outputs);
}

/// The file has the negated rates, where transformers has their logarithms.
Tensor GgufTensors::decay_rates(const GgufName& name, const std::vector<uint32_t>& shape) {
  Tensor rates = stored(name, shape).affine(-1);
  if (rates.file != nullptr && std::ranges::min(StoredTensorReader().read(rates)) < 0)
    throw rates.file->invalid(rates.name,
                              "has a positive value, with which a state would grow without bound");
  return rates;
}

Tensor GgufTensors::find(const std::string& name, const std::vector<uint32_t>& shape) {
  const auto gguf_name = gguf_name_of(name, config_);
  if (!gguf_name)
    throw parts_.first().invalid(fmt::format("GGUF has no name for tensor {}", in_quotes(name)));
  if (gguf_name->module == "ssm_a") return decay_rates(*gguf_name, shape);
  const bool is_bias = gguf_name->suffix == ".bias";
  if (!is_bias && shape.size() != 2) return stored(*gguf_name, shape);

  const Tensor tensor =
      outputs_of(*gguf_name, shape.front(), is_bias ? std::nullopt : std::optional(shape.back()));
  if (has_interleaved_heads(*gguf_name, config_)) return tensor.interleaved(config_.attention(0).head_size);
  return is_bias ? tensor.as_column() : tensor;
}

}  // namespace reprise
