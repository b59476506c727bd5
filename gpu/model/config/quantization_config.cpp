#include "gpu/model/config/quantization_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gpu/model/config/config_json.hpp"
#include "gpu/model/loaders/quantization.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// Refuses a string that is there and is none of these.
void require_one_of(Json object, std::string_view key, std::initializer_list<std::string_view> supported) {
  if (const auto value = object.find(key); value && !std::ranges::contains(supported, value->as_string()))
    throw unsupported(*value, fmt::to_string(fmt::join(supported, ", ")));
}

void refuse_if_set(Json object, std::string_view key) {
  if (const auto value = object.find(key); value && value->dump() != "{}")
    throw value->invalid("is set, which is not supported");
}

ScaleBlock read_scale_block(Json sizes) {
  const std::vector<Json> items = sizes.items();
  if (items.size() != 2) throw sizes.invalid("must have two items");
  const ScaleBlock block{items[0].as_uint32(1, limits::model_width),
                         items[1].as_uint32(1, limits::model_width)};
  const uint32_t group_size = Quantization::of(ElementType::fp8).group_size;
  if (block.columns % group_size != 0)
    throw unsupported(items[1], fmt::format("multiples of {}", group_size));
  return block;
}

ScaleBlock read_fp8(Json quantization) {
  require_one_of(quantization, "fmt", {"e4m3"});
  require_one_of(quantization, "scale_fmt", {"float"});
  require_one_of(quantization, "store_dtype", {"fp8"});
  const auto sizes = quantization.find("weight_block_size");
  return sizes ? read_scale_block(*sizes) : ScaleBlock{};
}

/// What it says of activations and the KV cache is advice for a GPU, and has no bearing on the weights.
ScaleBlock read_compressed_tensors(Json quantization) {
  refuse_if_set(quantization, "transform_config");
  if (const auto sparsity = quantization.find("sparsity_config"))
    require_one_of(*sparsity, "format", {"dense"});
  require_one_of(quantization, "format", {"float-quantized", "naive-quantized"});
  std::optional<ScaleBlock> block;
  for (const auto& [name, group] : quantization.at("config_groups").members()) {
    const auto weights = group.find("weights");
    if (!weights) continue;
    if (const Json type = weights->at("type"); type.as_string() != "float") throw unsupported(type, "float");
    if (const Json bits = weights->at("num_bits"); bits.as_int() != 8) throw unsupported(bits, "8");
    require_one_of(*weights, "strategy", {"tensor", "channel", "block"});
    ConfigJson(*weights, "{}").require("symmetric", true);
    if (const auto sizes = weights->find("block_structure")) {
      if (block && block != read_scale_block(*sizes)) throw sizes->invalid("must be the same in all groups");
      block = read_scale_block(*sizes);
    }
  }
  return block.value_or(ScaleBlock{});
}

ScaleBlock read_modelopt(Json quantization) {
  const Json algorithm = quantization.find("quantization").value_or(quantization).at("quant_algo");
  if (algorithm.as_string() != "FP8" && algorithm.as_string() != "FP8_PER_CHANNEL_PER_TOKEN")
    throw unsupported(algorithm, "FP8 and FP8_PER_CHANNEL_PER_TOKEN");
  return {};
}

}  // namespace

void read_quantization_config(Json object, bool reads_mxfp4, ModelConfig& config) {
  if (const auto value = object.find("quantization"))
    throw value->invalid("is set: MLX's quantized models are not supported");
  const auto quantization = object.find("quantization_config");
  if (!quantization) return;
  config.is_quantized = true;
  const Json method = quantization->at("quant_method");
  if (method.as_string() == "fp8" || method.as_string() == "fbgemm_fp8") {
    config.fp8_block = read_fp8(*quantization);
  } else if (method.as_string() == "compressed-tensors") {
    config.fp8_block = read_compressed_tensors(*quantization);
  } else if (method.as_string() == "modelopt") {
    config.fp8_block = read_modelopt(*quantization);
  } else if (!reads_mxfp4 || method.as_string() != "mxfp4") {
    throw unsupported(method,
                      "fp8, fbgemm_fp8, FP8 from compressed-tensors or modelopt, and gpt-oss's mxfp4");
  }
}

}  // namespace reprise
