#pragma once

#include "gpu/model/families/family.hpp"

namespace reprise::families {

inline bool qwen_has_sliding_layers(Json root, uint32_t layers) {
  const bool enabled = config_json::flag_in(root, "use_sliding_window");
  if (const auto types = root.find("layer_types")) {
    bool sliding = false;
    for (const Json type : types->items()) {
      if (type.as_string() == "full_attention") continue;
      if (type.as_string() != "sliding_attention")
        throw config_json::unsupported(type, "full and sliding attention");
      sliding = true;
    }
    return enabled && sliding;
  }
  const auto full_layers = root.find("max_window_layers");
  return enabled && (full_layers ? full_layers->as_uint32() : 28) < layers;
}

inline void configure_qwen2(Json root, ModelConfig& config) {
  config.qkv_bias = true;
  if (qwen_has_sliding_layers(root, config.layers)) cap_context_at_sliding_window(root, config);
}

inline constexpr ModelFamily qwen2{
    .model_type = "qwen2",
    .architecture = "Qwen2ForCausalLM",
    .default_context_tokens = 32768,
    .default_kv_heads = 32,
    .configure = configure_qwen2,
};

}  // namespace reprise::families
