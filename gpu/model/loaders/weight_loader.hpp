#pragma once

#include <cmath>
#include <numbers>
#include <string>

#include "gpu/model/loaders/tensor_finder.hpp"
#include "gpu/model/loaders/weights.hpp"

namespace reprise {

/// Loads the weights that a model's config calls for, and no other tensor. The device's `Upload` turns
/// `StackedTensors` into its `Matrix`, and a `Tensor` into its `Vector`.
///
/// The order of the uploads is part of the weights' digest, so changing it orphans every stored block.
template <class Upload>
class WeightLoader {
 public:
  using Weights =
      ModelWeights<std::invoke_result_t<Upload&, StackedTensors>, std::invoke_result_t<Upload&, Tensor>>;

  WeightLoader(const ModelConfig& config, TensorSource& source, Upload& upload)
      : config_(config), hidden_(config.hidden_size), find_(config, source), upload_(upload) {}

  Weights load() {
    const uint32_t vocabulary = config_.vocabulary_size;
    Weights weights{.embedding = linear(find_.model() + "embed_tokens", vocabulary, hidden_)};
    if (config_.layer_embedding_size > 0) weights.layer_embeddings = layer_embeddings();
    for (size_t index = 0; index < config_.layers.size(); ++index)
      weights.layers.push_back(
          layer(find_.model() + "layers." + std::to_string(index) + ".", config_.layers[index]));
    weights.final_norm = norm(find_.model() + "norm", hidden_);
    if (!config_.tied_head) weights.untied_head = linear("lm_head", vocabulary, hidden_);
    return weights;
  }

 private:
  auto linear(const std::string& module, uint32_t outputs, uint32_t inputs, bool biased = false) {
    return upload_(find_.linear({{module, outputs}}, inputs, biased));
  }
  auto norm(const std::string& module, uint32_t size) { return upload_(find_.norm(module, size)); }
  auto vector(const std::string& name, uint32_t size) { return upload_(find_.vector(name, size)); }
  Weights::Mlp mlp(const TensorFinder::Mlp& found) { return {upload_(found.gate_up), upload_(found.down)}; }
  float inverse_root_of_hidden() const { return 1 / std::sqrt(static_cast<float>(hidden_)); }

  Weights::Layer layer(const std::string& name, const LayerSpec& spec) {
    const AttentionSpec* attention = spec.attention();
    typename Weights::Layer layer{
        .mixer_norm = norm(name + "input_layernorm", hidden_),
        .mixer = mixer(name, spec),
        .mixer_output =
            attention != nullptr
                ? linear(name + "self_attn.o_proj", hidden_, attention->query_size(), attention->output_bias)
                : linear(name + "linear_attn.out_proj", hidden_, spec.delta_net()->value_size()),
        .mlp_norm = norm(name + std::string(config_.names.mlp_norm), hidden_),
    };
    if (spec.mlp) layer.mlp = mlp(find_.mlp(name + "mlp", *spec.mlp));
    if (spec.experts) layer.experts = experts(name, *spec.experts, spec.mlp.has_value());
    if (spec.mlp && spec.experts) layer.branch_norms = branch_norms(name);
    if (attention != nullptr)
      add_head_vectors(name + "self_attn", *attention, std::get<typename Weights::Attention>(layer.mixer));
    if (config_.sandwich_norms) {
      layer.sandwich = {norm(name + "post_attention_layernorm", hidden_),
                        norm(name + "post_feedforward_layernorm", hidden_), vector(name + "layer_scalar", 1)};
    }
    if (const uint32_t size = config_.layer_embedding_size; size > 0) {
      layer.embedding_block = {linear(name + "per_layer_input_gate", size, hidden_),
                               linear(name + "per_layer_projection", hidden_, size),
                               norm(name + "post_per_layer_input_norm", hidden_)};
    }
    return layer;
  }

  decltype(Weights::Layer::mixer) mixer(const std::string& layer, const LayerSpec& spec) {
    if (const AttentionSpec* attention = spec.attention())
      return typename Weights::Attention{upload_(find_.attention_input(layer + "self_attn", *attention))};
    const DeltaNetSpec& delta_net = *spec.delta_net();
    const std::string module = layer + "linear_attn";
    return typename Weights::DeltaNet{
        .input = upload_(find_.delta_net_input(module, delta_net)),
        .convolution = upload_(find_.convolution(module, delta_net)),
        .decay_rates = vector(module + ".A_log", delta_net.value_heads),
        .time_step_biases = vector(module + ".dt_bias", delta_net.value_heads),
        .norm = vector(module + ".norm.weight", delta_net.value_head_size),
    };
  }

  void add_head_vectors(const std::string& module, const AttentionSpec& spec, Weights::Attention& attention) {
    if (spec.head_norms) attention.query_norm = norm(module + ".q_norm", spec.head_size);
    if (spec.head_norms && !spec.shared_kv_layer)
      attention.key_norm = norm(module + ".k_norm", spec.head_size);
    if (spec.sinks) attention.sinks = vector(module + ".sinks", spec.query_heads);
  }

  Weights::Experts experts(const std::string& layer, const ExpertsSpec& spec, bool is_beside_mlp) {
    typename Weights::Experts experts{upload_(find_.router(layer, spec))};
    for (uint32_t index = 0; index < spec.count_with_shared(); ++index)
      experts.mlps.push_back(mlp(find_.expert(layer, spec, index)));
    if (is_beside_mlp) experts.scales = vector(layer + "router.per_expert_scale", spec.count);
    return experts;
  }

  Weights::BranchNorms branch_norms(const std::string& layer) {
    return {
        .mlp_output = norm(layer + "post_feedforward_layernorm_1", hidden_),
        .router_input =
            upload_(find_.vector(layer + "router.scale", hidden_).affine(inverse_root_of_hidden())),
        .experts_input = norm(layer + "pre_feedforward_layernorm_2", hidden_),
        .experts_output = norm(layer + "post_feedforward_layernorm_2", hidden_),
    };
  }

  /// The model's constant factors are folded into these weights.
  Weights::LayerEmbeddings layer_embeddings() {
    const uint32_t size = config_.layer_embedding_size;
    const auto width = static_cast<uint32_t>(config_.layers.size() * size);
    const auto scaled = [&](const char* module, uint32_t outputs, uint32_t inputs, float factor) {
      const Tensor weights = find_.linear({{find_.model() + module, outputs}}, inputs).weights.front();
      return upload_(StackedTensors{{weights.affine(factor)}});
    };
    constexpr float share = 1 / std::numbers::sqrt2_v<float>;
    return {
        .table = scaled("embed_tokens_per_layer", config_.vocabulary_size, width,
                        share * std::sqrt(static_cast<float>(size))),
        .projection = scaled("per_layer_model_projection", width, hidden_, inverse_root_of_hidden()),
        .norm = upload_(find_.vector(find_.model() + "per_layer_projection_norm.weight", size).affine(share)),
    };
  }

  const ModelConfig& config_;
  uint32_t hidden_;
  TensorFinder find_;
  Upload& upload_;
};

}  // namespace reprise
