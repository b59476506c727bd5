#include "actors/router/index/prefix_match.hpp"

#include <algorithm>

namespace reprise {
namespace {

Tier remote_tier(const BlockSpan& span) {
  return span.workers.empty() ? *span.pooled : Tier::peer;
}

std::optional<Tier> nearest_tier(const BlockSpan& span, HolderId worker, bool fetches_from_peers) {
  const auto holding = std::ranges::lower_bound(span.workers, worker, {}, &BlockLocation::worker);
  if (holding != span.workers.end() && holding->worker == worker) return holding->tier;
  return fetches_from_peers ? remote_tier(span) : span.pooled;
}

uint32_t blocks_before(const BlockSpan& span, uint32_t end) {
  return std::clamp(end, span.first, span.first + span.blocks) - span.first;
}

}  // namespace

PrefixMatch::PrefixMatch(std::span<const BlockSpan> spans) : spans_(spans) {
  for (const BlockSpan& span : spans) {
    remote_[remote_tier(span)] += span.blocks;
    if (span.workers.empty()) continue;
    own_.resize(std::max<size_t>(own_.size(), std::to_underlying(span.workers.back().worker) + 1));
    for (const auto [worker, tier] : span.workers) {
      Own& own = own_[std::to_underlying(worker)];
      (tier == Tier::device ? own.device : own.host) += span.blocks;
      if (tier == Tier::device && own.leading == span.first) own.leading += span.blocks;
    }
  }
}

PrefixMatch::Own PrefixMatch::own_of(HolderId worker) const {
  return std::to_underlying(worker) < own_.size() ? own_[std::to_underlying(worker)] : Own{};
}

ByTier<uint32_t> PrefixMatch::blocks_for(HolderId worker) const {
  const Own own = own_of(worker);
  ByTier<uint32_t> blocks = remote_;
  blocks[Tier::device] = own.device;
  blocks[Tier::host] = own.host;
  blocks[Tier::peer] -= own.device + own.host;
  return blocks;
}

ByTier<uint32_t> PrefixMatch::blocks_for(HolderId worker, uint32_t incoming, bool fetches_from_peers) const {
  ByTier<uint32_t> blocks = fetches_from_peers ? blocks_for(worker) : blocks_without_peers(worker);
  for (const BlockSpan& span : spans_) {
    if (span.first >= incoming) break;
    if (const auto tier = nearest_tier(span, worker, fetches_from_peers))
      blocks[*tier] -= blocks_before(span, incoming);
  }
  blocks[Tier::device] += incoming;
  return blocks;
}

ByTier<uint32_t> PrefixMatch::blocks_without_peers(HolderId worker) const {
  ByTier<uint32_t> blocks;
  for (const BlockSpan& span : spans_) {
    if (const auto tier = nearest_tier(span, worker, false)) blocks[*tier] += span.blocks;
  }
  return blocks;
}

uint32_t PrefixMatch::absent_before(uint32_t blocks) const {
  uint32_t absent = blocks;
  for (const BlockSpan& span : spans_) {
    if (span.first >= blocks) break;
    absent -= blocks_before(span, blocks);
  }
  return absent;
}

std::vector<BlockRange> PrefixMatch::sources_for(HolderId worker, const BlockDirectory& directory,
                                                 uint64_t seed) const {
  constexpr size_t max_peers = 2;
  std::vector<BlockRange> ranges;
  for (const BlockSpan& span : spans_) {
    // The worker's own blocks are listed too, since they may be evicted before the job is admitted.
    BlockRange range{span.first, span.blocks, {}, span.pooled};
    for (size_t step = 0; step < span.workers.size() && range.peers.size() < max_peers; ++step) {
      const HolderId peer = span.workers[(seed % span.workers.size() + step) % span.workers.size()].worker;
      if (peer != worker) range.peers.push_back(directory.address_of(peer));
    }
    if (!range.peers.empty() || range.pooled) ranges.push_back(std::move(range));
  }
  return ranges;
}

}  // namespace reprise
