#pragma once

#include "gpu/model/families/family.hpp"

namespace reprise::families {

inline void configure_llama(Json root, ModelConfig& config) {
  config.qkv_bias = config.output_bias = config_json::flag_in(root, "attention_bias");
  config.mlp_bias = config_json::flag_in(root, "mlp_bias");
}

inline constexpr ModelFamily llama{
    .model_type = "llama",
    .architecture = "LlamaForCausalLM",
    .default_context_tokens = 2048,
    .configure = configure_llama,
};

}  // namespace reprise::families
