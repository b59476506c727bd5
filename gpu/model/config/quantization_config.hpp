#pragma once

#include "gpu/model/config/model_config.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Reads the `quantization_config` in a part of a config.json, if it has one, and refuses by name any method
/// but FP8 and, where the family has it, MXFP4.
void read_quantization_config(Json object, bool reads_mxfp4, ModelConfig& config);

}  // namespace reprise
