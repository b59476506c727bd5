#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu/cuda/kernels/kernels.hpp"

namespace reprise::cuda {

/// Consecutive rows of one sequence.
struct RowRun {
  uint32_t first_row = 0;
  uint32_t rows = 0;
  uint32_t position = 0;
  uint32_t first_output_row = 0;
  /// Where the sequence's pages start in the page tables.
  uint32_t first_page = 0;
};

/// A step's attention tasks, and the merges of those that were split.
struct AttentionPlan {
  /// Both lists are in launch order.
  std::vector<AttentionTask> decode;
  std::vector<AttentionTask> prefill;
  std::vector<AttentionMerge> merges;
};

/// Divides attention into tasks, and splits them along the context (split-KV) wherever a wave of them would
/// leave part of the GPU idle: in decoding, and for a few tokens after a long history.
class AttentionPlanner {
 public:
  /// How many tasks of each tiling the GPU runs at once.
  AttentionPlanner(Heads heads, uint32_t decode_slots, uint32_t prefill_slots);

  AttentionPlan plan(std::span<const RowRun> runs) const;
  /// Pads a decode-only plan to sizes that depend on `rows` alone, as a CUDA graph requires.
  void pad(AttentionPlan& plan, uint32_t rows) const;

  /// An upper bound on the partial results of any plan.
  uint32_t max_partials() const;

 private:
  Heads heads_;
  uint32_t decode_slots_;
  uint32_t prefill_slots_;
};

}  // namespace reprise::cuda
