#pragma once

#include <vector>

#include "schema/util/json.hpp"

namespace reprise {

/// Reads the RoPE settings of a config.json, and gives `ModelConfig::rope_frequencies`.
std::vector<float> rope_frequencies_of(Json root, uint32_t head_size);

}  // namespace reprise
