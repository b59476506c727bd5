#include "actors/router/index/prefix_match.hpp"

#include <algorithm>

namespace reprise {
namespace {

Tier remote_tier(const BlockSpan& stretch) {
  return stretch.workers.empty() ? *stretch.pooled : Tier::peer;
}

std::optional<Tier> nearest_tier(const BlockSpan& stretch, Holder worker, bool fetches_from_peers) {
  const auto holding = std::ranges::lower_bound(stretch.workers, worker, {}, &Holding::worker);
  if (holding != stretch.workers.end() && holding->worker == worker) return holding->tier;
  return fetches_from_peers ? remote_tier(stretch) : stretch.pooled;
}

uint32_t blocks_before(const BlockSpan& stretch, uint32_t end) {
  return std::clamp(end, stretch.first, stretch.first + stretch.blocks) - stretch.first;
}

}  // namespace

PrefixMatch::PrefixMatch(std::span<const BlockSpan> stretches) : stretches_(stretches) {
  for (const BlockSpan& stretch : stretches) {
    remote_[remote_tier(stretch)] += stretch.blocks;
    if (stretch.workers.empty()) continue;
    own_.resize(std::max<size_t>(own_.size(), std::to_underlying(stretch.workers.back().worker) + 1));
    for (const auto [worker, tier] : stretch.workers) {
      Own& own = own_[std::to_underlying(worker)];
      (tier == Tier::device ? own.device : own.host) += stretch.blocks;
      if (tier == Tier::device && own.leading == stretch.first) own.leading += stretch.blocks;
    }
  }
}

PrefixMatch::Own PrefixMatch::own_of(Holder worker) const {
  return std::to_underlying(worker) < own_.size() ? own_[std::to_underlying(worker)] : Own{};
}

ByTier<uint32_t> PrefixMatch::blocks_for(Holder worker) const {
  const Own own = own_of(worker);
  ByTier<uint32_t> blocks = remote_;
  blocks[Tier::device] = own.device;
  blocks[Tier::host] = own.host;
  blocks[Tier::peer] -= own.device + own.host;
  return blocks;
}

ByTier<uint32_t> PrefixMatch::blocks_for(Holder worker, uint32_t promised, bool fetches_from_peers) const {
  ByTier<uint32_t> blocks = fetches_from_peers ? blocks_for(worker) : blocks_without_peers(worker);
  for (const BlockSpan& stretch : stretches_) {
    if (stretch.first >= promised) break;
    if (const auto tier = nearest_tier(stretch, worker, fetches_from_peers))
      blocks[*tier] -= blocks_before(stretch, promised);
  }
  blocks[Tier::device] += promised;
  return blocks;
}

ByTier<uint32_t> PrefixMatch::blocks_without_peers(Holder worker) const {
  ByTier<uint32_t> blocks;
  for (const BlockSpan& stretch : stretches_) {
    if (const auto tier = nearest_tier(stretch, worker, false)) blocks[*tier] += stretch.blocks;
  }
  return blocks;
}

uint32_t PrefixMatch::absent_before(uint32_t blocks) const {
  uint32_t absent = blocks;
  for (const BlockSpan& stretch : stretches_) {
    if (stretch.first >= blocks) break;
    absent -= blocks_before(stretch, blocks);
  }
  return absent;
}

std::vector<BlockRange> PrefixMatch::sources_for(Holder worker, const BlockDirectory& directory,
                                                 uint64_t draw) const {
  constexpr size_t most_peers = 2;
  std::vector<BlockRange> ranges;
  for (const BlockSpan& stretch : stretches_) {
    // The worker's own blocks are listed too, since they may be evicted before the job is admitted.
    BlockRange range{stretch.first, stretch.blocks, {}, stretch.pooled};
    for (size_t step = 0; step < stretch.workers.size() && range.peers.size() < most_peers; ++step) {
      const Holder peer =
          stretch.workers[(draw % stretch.workers.size() + step) % stretch.workers.size()].worker;
      if (peer != worker) range.peers.push_back(directory.address_of(peer));
    }
    if (!range.peers.empty() || range.pooled) ranges.push_back(std::move(range));
  }
  return ranges;
}

}  // namespace reprise
