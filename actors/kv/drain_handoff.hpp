#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "schema/blocks.hpp"
#include "schema/claim.hpp"

namespace reprise {

/// Blocks that share one claim, because one call used them last. The head of their chain comes first.
struct HandoffBatch {
  Claim claim;
  std::vector<BlockLabel> labels;
};

/// Groups the blocks of a draining worker or shard into batches, longest retention first. Spare copies are
/// left out.
inline std::vector<HandoffBatch> handoff_batches(std::vector<HeldBlock> blocks) {
  std::erase_if(blocks, [](const HeldBlock& block) { return block.rank.is_spare(); });
  std::ranges::sort(blocks, {}, [](const HeldBlock& block) {
    const auto& [claim, depth] = block.rank;
    // The complement reverses the order, and unlike a negation cannot overflow.
    return std::tuple(~claim.until.time_since_epoch().count(), claim.tenant, depth, block.key);
  });
  std::vector<HandoffBatch> batches;
  for (const auto& [key, rank] : blocks) {
    if (batches.empty() || batches.back().claim != rank.claim) batches.push_back({rank.claim});
    batches.back().labels.push_back({key, rank.depth});
  }
  return batches;
}

}  // namespace reprise
