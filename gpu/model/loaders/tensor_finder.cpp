#include "gpu/model/loaders/tensor_finder.hpp"

#include <fmt/format.h>

#include "gpu/model/loaders/tensor_file.hpp"

namespace reprise {
namespace {

void append(StackedTensors& stack, const StackedTensors& more) {
  stack.weights.insert(stack.weights.end(), more.weights.begin(), more.weights.end());
  stack.biases.insert(stack.biases.end(), more.biases.begin(), more.biases.end());
}

/// From a projection that gives each head two halves in turn, the outputs of one of the halves.
StackedTensors half_of_each_head(const StackedTensors& both, const AttentionSpec& spec, uint32_t half) {
  StackedTensors stack;
  for (uint32_t head = 0; head < spec.query_heads; ++head) {
    const uint32_t first = (2 * head + half) * spec.head_size;
    stack.weights.push_back(both.weights.front().row_range(first, spec.head_size));
    for (const Tensor& bias : both.biases)
      stack.biases.push_back(bias.as_column().row_range(first, spec.head_size));
  }
  return stack;
}

}  // namespace

TensorFinder::TensorFinder(const ModelConfig& config, TensorSource& source)
    : config_(config),
      source_(source),
      model_(source.contains("model.language_model.embed_tokens.weight") ? "model.language_model."
                                                                         : "model.") {}

Tensor TensorFinder::norm(const std::string& module, uint32_t size) const {
  return vector(module + ".weight", size).affine(1, config_.zero_centered_norms ? 1 : 0);
}

StackedTensors TensorFinder::linear(Parts parts, uint32_t inputs, bool biased) const {
  StackedTensors stack;
  for (const auto& [module, outputs] : parts) {
    stack.weights.push_back(source_.find(module + ".weight", {outputs, inputs}));
    if (biased) stack.biases.push_back(vector(module + ".bias", outputs));
  }
  return stack;
}

StackedTensors TensorFinder::attention_input(const std::string& module, const AttentionSpec& spec) const {
  const auto part = [&](const char* name, uint32_t outputs) {
    return linear({{module + name, outputs}}, config_.hidden_size, spec.qkv_bias);
  };
  const StackedTensors queries = part(".q_proj", (spec.output_gate ? 2 : 1) * spec.query_size());
  StackedTensors stack = spec.output_gate ? half_of_each_head(queries, spec, 0) : queries;
  if (spec.shared_kv_layer) return stack;
  append(stack, part(".k_proj", spec.kv_size()));
  if (!spec.keys_as_values) append(stack, part(".v_proj", spec.kv_size()));
  if (spec.output_gate) append(stack, half_of_each_head(queries, spec, 1));
  return stack;
}

StackedTensors TensorFinder::delta_net_input(const std::string& module, const DeltaNetSpec& spec) const {
  return linear({{module + ".in_proj_qkv", spec.qkv_size()},
                 {module + ".in_proj_z", spec.value_size()},
                 {module + ".in_proj_b", spec.value_heads},
                 {module + ".in_proj_a", spec.value_heads}},
                config_.hidden_size);
}

Tensor TensorFinder::convolution(const std::string& module, const DeltaNetSpec& spec) const {
  return source_.find(module + ".conv1d.weight", {spec.qkv_size(), 1, spec.convolution_taps}).transposed();
}

TensorFinder::Mlp TensorFinder::mlp(const std::string& module, const MlpSpec& spec) const {
  const uint32_t hidden = config_.hidden_size;
  return {linear({{module + ".gate_proj", spec.size}, {module + ".up_proj", spec.size}}, hidden, spec.bias),
          linear({{module + ".down_proj", hidden}}, spec.size, spec.bias)};
}

StackedTensors TensorFinder::router(const std::string& layer, const ExpertsSpec& spec) const {
  StackedTensors stack =
      linear({{layer + std::string(config_.names.router), spec.count}}, config_.hidden_size, spec.mlp.bias);
  if (spec.shared_size) append(stack, linear({{layer + "mlp.shared_expert_gate", 1}}, config_.hidden_size));
  return stack;
}

TensorFinder::Mlp TensorFinder::expert(const std::string& layer, const ExpertsSpec& spec,
                                       uint32_t index) const {
  if (spec.shared_size && index == spec.count) return mlp(layer + "mlp.shared_expert", {*spec.shared_size});
  const std::string module = layer + std::string(config_.names.experts);
  if (source_.contains(module + ".0.gate_proj.weight"))
    return mlp(fmt::format("{}.{}", module, index), spec.mlp);
  const uint32_t outputs = 2 * spec.mlp.size;
  StackedTensors gate_up = fused_expert(module + ".gate_up_proj", spec, index, outputs, config_.hidden_size);
  if (config_.names.interleaved_experts) {
    for (Tensor& weights : gate_up.weights) weights = weights.interleaved(outputs);
    for (Tensor& biases : gate_up.biases) biases = biases.as_column().interleaved(outputs);
  }
  return {gate_up, fused_expert(module + ".down_proj", spec, index, config_.hidden_size, spec.mlp.size)};
}

StackedTensors TensorFinder::fused_expert(const std::string& name, const ExpertsSpec& spec, uint32_t index,
                                          uint32_t outputs, uint32_t inputs) const {
  const auto part = [&](const std::string& whole, uint32_t rows, uint32_t columns) {
    return source_.find(whole, {spec.count, rows, columns}).row_range(index * rows, rows);
  };
  StackedTensors stack;
  if (source_.contains(name + "_blocks")) {
    stack.weights = {part(name + "_blocks", outputs, inputs)};
  } else if (config_.names.transposed_experts) {
    const Tensor stored = part(name, inputs, outputs);
    if (is_quantized(stored.type))
      throw stored.file->invalid(name, "is FP8 and transposed, which is not supported");
    stack.weights = {stored.transposed()};
  } else {
    stack.weights = {part(name, outputs, inputs)};
  }
  if (spec.mlp.bias) stack.biases = {source_.find(name + "_bias", {spec.count, outputs}).row_range(index, 1)};
  return stack;
}

}  // namespace reprise
