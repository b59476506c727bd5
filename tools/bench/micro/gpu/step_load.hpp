#pragma once

#include <string>
#include <vector>

#include "gpu/engine.hpp"
#include "gpu/model/config/model_config.hpp"

namespace reprise::bench {

/// Some sequences that each have KV up to `position`, and compute `tokens` more: a prefill, an append or a
/// step of decoding.
struct StepLoad {
  uint32_t end() const { return position + tokens; }
  /// The minimum arithmetic and memory reads that the load needs.
  double flops(const ModelConfig& config) const;
  double bytes(const ModelConfig& config) const;

  std::string name;
  uint32_t sequences = 0;
  uint32_t position = 0;
  uint32_t tokens = 0;
};

/// Lays loads out in a pool. All sequences have the same tokens, and pages of their own in random order. The
/// first keeps its pages from load to load.
class LoadLayout {
 public:
  /// For loads that end by `longest_tokens`.
  LoadLayout(const EngineInfo& engine, uint32_t longest_tokens);

  static uint32_t pool_tokens_for(const StepLoad& load, uint32_t longest_tokens);

  std::vector<Page> pages_of(const StepLoad& load, uint32_t sequence) const;
  /// Splits a load into steps of at most `chunk_tokens` for each sequence. The last step samples.
  std::vector<Step> steps_of(const StepLoad& load, uint32_t chunk_tokens, const Sampling& sampling) const;

 private:
  uint32_t vocabulary_size_;
  uint32_t first_sequence_pages_;
  std::vector<Page> shuffled_pages_;
};

}  // namespace reprise::bench
