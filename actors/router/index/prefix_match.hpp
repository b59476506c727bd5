#pragma once

#include <span>
#include <vector>

#include "actors/router/index/block_directory.hpp"
#include "schema/job.hpp"

namespace reprise {

/// The prefix cache hits of one prompt in one format, as each worker would see them. It is valid as long as
/// the spans that it is made from.
class PrefixMatch {
 public:
  explicit PrefixMatch(std::span<const BlockSpan> spans);

  /// Hit blocks by their nearest tier, for a worker that will soon have the first `incoming` on its device.
  ByTier<uint32_t> blocks_for(HolderId worker, uint32_t incoming, bool fetches_from_peers) const;
  /// How many of the first `blocks` nobody has.
  uint32_t absent_before(uint32_t blocks) const;
  /// How many leading blocks are on a worker's device, and how many lead up to the last that anyone has.
  uint32_t leading_on_device(HolderId worker) const { return own_of(worker).leading; }
  uint32_t extent() const { return spans_.empty() ? 0 : spans_.back().first + spans_.back().blocks; }

  /// Where a worker can fetch what is not on its device. `seed` spreads the load among equal peers.
  std::vector<BlockRange> sources_for(HolderId worker, const BlockDirectory& directory, uint64_t seed) const;

 private:
  struct Own {
    uint32_t device = 0;
    uint32_t host = 0;
    uint32_t leading = 0;
  };

  Own own_of(HolderId worker) const;
  /// The usual case, which needs no walk over the spans.
  ByTier<uint32_t> blocks_for(HolderId worker) const;
  ByTier<uint32_t> blocks_without_peers(HolderId worker) const;

  std::span<const BlockSpan> spans_;
  /// The hits of a worker that holds none of the blocks, and each holder's own hits.
  ByTier<uint32_t> remote_;
  std::vector<Own> own_;
};

}  // namespace reprise
