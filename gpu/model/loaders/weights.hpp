#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gpu/model/config/model_config.hpp"
#include "gpu/model/loaders/tensor_source.hpp"

namespace reprise {

/// The tensors of a fused linear layer, such as Q, K and V. There is a bias for each weight, or for none.
struct StackedTensors {
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
};

/// A model's weights, in the `Matrix` and `Vector` types of a device.
template <class Matrix, class Vector>
struct ModelWeights {
  struct HeadNorms {
    Vector query;
    Vector key;
  };

  struct Layer {
    Vector attention_norm;
    Matrix qkv;
    std::optional<HeadNorms> head_norms;
    Matrix attention_output;
    Vector mlp_norm;
    Matrix gate_up;
    Matrix down;
  };

  Matrix embedding;
  std::vector<Layer> layers;
  Vector final_norm;
  std::optional<Matrix> untied_head;

  const Matrix& head() const { return untied_head ? *untied_head : embedding; }

  /// Finds each tensor under its name in transformers. The device's `upload` turns `StackedTensors` into a
  /// `Matrix`, and a `Tensor` into a `Vector`.
  static ModelWeights load(const ModelConfig& config, TensorSource& source, auto& upload) {
    using Parts = std::initializer_list<std::pair<std::string, uint32_t>>;
    const auto matrix = [&](Parts parts, uint32_t inputs, bool biased) -> Matrix {
      StackedTensors stack;
      for (const auto& [name, outputs] : parts) {
        stack.weights.push_back(source.find(name + ".weight", {outputs, inputs}));
        if (biased) stack.biases.push_back(source.find(name + ".bias", {outputs}));
      }
      return upload(stack);
    };
    const auto vector = [&](const std::string& name, uint32_t size) -> Vector {
      return upload(source.find(name + ".weight", {size}));
    };

    const uint32_t hidden = config.hidden_size;
    ModelWeights weights{.embedding =
                             matrix({{"model.embed_tokens", config.vocabulary_size}}, hidden, false)};
    for (uint32_t index = 0; index < config.layers; ++index) {
      const std::string layer = "model.layers." + std::to_string(index);
      const std::string attention = layer + ".self_attn";
      const std::string mlp = layer + ".mlp";
      weights.layers.push_back({
          .attention_norm = vector(layer + ".input_layernorm", hidden),
          .qkv = matrix({{attention + ".q_proj", config.query_size()},
                         {attention + ".k_proj", config.kv_size()},
                         {attention + ".v_proj", config.kv_size()}},
                        hidden, config.qkv_bias),
          .attention_output =
              matrix({{attention + ".o_proj", hidden}}, config.query_size(), config.output_bias),
          .mlp_norm = vector(layer + ".post_attention_layernorm", hidden),
          .gate_up = matrix({{mlp + ".gate_proj", config.mlp_size}, {mlp + ".up_proj", config.mlp_size}},
                            hidden, config.mlp_bias),
          .down = matrix({{mlp + ".down_proj", hidden}}, config.mlp_size, config.mlp_bias),
      });
      if (config.head_norms) {
        weights.layers.back().head_norms = {vector(attention + ".q_norm", config.head_size),
                                            vector(attention + ".k_norm", config.head_size)};
      }
    }
    weights.final_norm = vector("model.norm", hidden);
    if (!config.tied_head) weights.untied_head = matrix({{"lm_head", config.vocabulary_size}}, hidden, false);
    return weights;
  }
};

}  // namespace reprise
