#pragma once

#include "gpu/model/families/family.hpp"

namespace reprise::families {

inline constexpr ModelFamily mistral{
    .model_type = "mistral",
    .architecture = "MistralForCausalLM",
    .default_context_tokens = 131072,
    .default_kv_heads = 8,
    .configure = cap_context_at_sliding_window,
};

}  // namespace reprise::families
