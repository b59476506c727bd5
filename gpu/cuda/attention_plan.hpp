#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu/cuda/kernels/kernels.hpp"

namespace reprise::cuda {

/// Neighbouring rows of one sequence.
struct RowRun {
  uint32_t first_row = 0;
  uint32_t rows = 0;
  uint32_t position = 0;
  uint32_t first_output_row = 0;
  /// In the page tables.
  uint32_t first_page = 0;
};

struct AttentionPlan {
  /// Each in the order in which they must start.
  std::vector<AttentionTask> decode;
  std::vector<AttentionTask> prefill;
  std::vector<AttentionMerge> merges;
};

/// Divides attention into tasks, and splits them along the context wherever a wave of them would leave part
/// of the GPU idle: for a few tokens after a long history as for decoding.
class AttentionPlanner {
 public:
  /// How many tasks of each tiling the GPU runs at once.
  AttentionPlanner(Heads heads, uint32_t decode_slots, uint32_t prefill_slots);

  AttentionPlan plan(std::span<const RowRun> runs) const;
  /// Fills a plan for single rows to sizes that depend on `rows` alone, as a graph's grids must.
  void pad(AttentionPlan& plan, uint32_t rows) const;

  /// No plan has more partial results.
  uint32_t most_partials() const;

 private:
  Heads heads_;
  uint32_t decode_slots_;
  uint32_t prefill_slots_;
};

}  // namespace reprise::cuda
