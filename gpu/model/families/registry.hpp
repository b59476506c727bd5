#pragma once

#include <array>

#include "gpu/model/families/llama.hpp"
#include "gpu/model/families/mistral.hpp"
#include "gpu/model/families/qwen2.hpp"
#include "gpu/model/families/qwen3.hpp"

namespace reprise::families {

/// The families that the built-in engine runs. To add one, write a header like llama.hpp, list it here, and
/// add a case to tests/gpu/reference_cases.py. A new kind of layer also needs a field in `ModelConfig`, its
/// tensors in loaders/weights.hpp, and its step in layers/.
inline constexpr std::array all{llama, mistral, qwen2, qwen3};

}  // namespace reprise::families
