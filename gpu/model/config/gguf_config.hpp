#pragma once

#include "gpu/model/config/model_config.hpp"
#include "gpu/model/gguf/gguf_parts.hpp"

namespace reprise {

/// What the headers alone say of a model, so that it can be refused before a download. That is all but the
/// scaling of RoPE that Llama 3 and Gemma 4 keep in a tensor, for which there is `ModelConfig::load`.
ModelConfig config_from_gguf_headers(const GgufParts& parts);

/// The whole config. The parts are local files.
ModelConfig load_gguf_config(const GgufParts& parts);

inline constexpr std::string_view gguf_rope_divisors = "rope_freqs.weight";

}  // namespace reprise
