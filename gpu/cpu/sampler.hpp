#pragma once

#include <span>

#include "gpu/cpu/kernels.hpp"
#include "gpu/model/layers/token_batch.hpp"
#include "schema/sampling.hpp"

namespace reprise::cpu {

/// Chooses a token as `Sampling` describes, using `logits` as scratch space. Equal logits rank by id.
/// If no allowed token has a chance, it gives the lowest allowed id, or 0 if the mask allows none.
SampledToken sample_token(const Kernels& kernels, const TokenBatch::Sample& sample, std::span<float> logits);

}  // namespace reprise::cpu
