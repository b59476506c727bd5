#pragma once

#include "gpu/model/families/family.hpp"
#include "schema/limits.hpp"

namespace reprise::families {

inline void configure_gpt_oss(const ConfigJson& json, ModelConfig& config) {
  if (const auto limit = json.find("swiglu_limit"); limit && limit->as_number() != swiglu_limit)
    throw unsupported(*limit, fmt::to_string(swiglu_limit));
  config.activation = Activation::clamped_swiglu;
  config.names = {.router = "mlp.router", .transposed_experts = true, .interleaved_experts = true};

  AttentionSpec attention = read_attention(json, config);
  attention.sinks = true;
  const MlpSpec mlp{.size = json.count("intermediate_size", limits::model_width), .bias = true};
  std::ranges::fill(config.layers,
                    LayerSpec{.mixer = attention, .experts = read_experts(json, "num_experts_per_tok", mlp)});
  add_windows(json, [](uint32_t layer) { return layer % 2 == 0; }, config);
}

inline constexpr ModelFamily gpt_oss{
    .model_type = "gpt_oss",
    .architecture = "GptOssForCausalLM",
    .defaults = R"({"max_position_embeddings": 131072, "num_key_value_heads": 8, "head_dim": 64,
                    "attention_bias": true, "sliding_window": 128, "rms_norm_eps": 1e-5, "num_experts": 128,
                    "num_experts_per_tok": 4, "rope_theta": 150000, "rope_parameters": {"rope_type": "yarn",
                    "factor": 32, "truncate": false, "original_max_position_embeddings": 4096}})",
    .reads_experts = true,
    .reads_mxfp4 = true,
    .configure = configure_gpt_oss,
};

}  // namespace reprise::families
