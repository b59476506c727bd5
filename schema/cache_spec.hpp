#pragma once

#include <algorithm>
#include <cstdint>

namespace reprise {

/// The most blocks that a step of so many tokens can write to, since it may start inside one.
constexpr uint32_t step_blocks(uint32_t step_tokens, uint32_t block_tokens) {
  return (step_tokens + block_tokens - 1) / block_tokens + 1;
}

/// A model's cache groups, in pages of one size, so that every tier holds them all within one budget.
///
/// Every model has the full group, which takes a page for each block. A hybrid model has the window group or
/// the recurrent group too, and can resume only at a checkpoint: what those hold at the end of one block.
struct CacheSpec {
  /// The window group: its pages for each block, and how many blocks before its own a token can attend to.
  uint32_t window_pages = 0;
  uint32_t window_blocks = 0;
  /// The recurrent group: the pages of one state.
  uint32_t state_pages = 0;

  bool is_hybrid() const { return window_pages + state_pages > 0; }

  /// The first block whose window pages are needed to go on after `blocks` full blocks.
  uint32_t first_window_block(uint32_t blocks) const { return blocks - std::min(blocks, window_blocks); }
  /// The size of the checkpoint after `blocks` full blocks.
  uint32_t checkpoint_pages(uint32_t blocks) const {
    return blocks == 0 ? 0 : window_pages * std::min(blocks, window_blocks) + state_pages;
  }

  /// The most that a running sequence of `blocks` holds beside its full pages, if one step reaches into
  /// `step_blocks`. Its states are the one that it resumed from, its own, and its next checkpoint.
  uint64_t working_pages(uint32_t blocks, uint32_t step_blocks) const {
    return uint64_t{window_pages} * std::min(blocks, window_blocks + step_blocks) + 3 * uint64_t{state_pages};
  }

  bool operator==(const CacheSpec&) const = default;
};

}  // namespace reprise
