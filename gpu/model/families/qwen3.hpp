#pragma once

#include "gpu/model/families/qwen2.hpp"

namespace reprise::families {

inline void configure_qwen3(Json root, ModelConfig& config) {
  config.qkv_bias = config.output_bias = config_json::flag_in(root, "attention_bias");
  config.head_norms = true;
  if (qwen_has_sliding_layers(root, config.layers)) cap_context_at_sliding_window(root, config);
}

inline constexpr ModelFamily qwen3{
    .model_type = "qwen3",
    .architecture = "Qwen3ForCausalLM",
    .default_context_tokens = 32768,
    .default_kv_heads = 32,
    .default_head_size = 128,
    .configure = configure_qwen3,
};

}  // namespace reprise::families
