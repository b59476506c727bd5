#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu/engine.hpp"

namespace reprise {

/// A step as the forward pass sees it: one row of activations for each token. It points into its `Step`.
struct TokenBatch {
  struct Row {
    Token token = 0;
    uint32_t position = 0;
    const Slice* slice = nullptr;
  };

  /// A row whose logits are wanted, and all that choosing a token from them takes.
  struct Sample {
    uint32_t row = 0;
    uint32_t slice = 0;
    /// The position of the token to be chosen.
    uint32_t position = 0;
    const Sampling* sampling = nullptr;
    /// The tokens before `position`. Both are empty unless the sampling needs them.
    std::span<const Token> prompt;
    std::span<const Token> output;
    /// Empty if every token is allowed.
    std::span<const uint64_t> mask;
  };

  /// Asserts that the step keeps to `Slice`'s rules and the engine's limits, so kernels need check nothing.
  TokenBatch(const Step& step, const EngineInfo& engine);

  /// Sorts a token for each sample by slice, as `StepResult` holds them.
  std::vector<std::vector<SampledToken>> by_slice(std::vector<SampledToken> tokens) const;

  size_t slices = 0;
  std::vector<Row> rows;
  /// In the order of their rows.
  std::vector<Sample> samples;
};

}  // namespace reprise
