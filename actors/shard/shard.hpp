#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/shard/disk.hpp"

namespace reprise {

/// The actor that holds one part of the cluster's pooled KV cache. It keeps the blocks that workers send it,
/// of any format and size, in `ram_bytes` of memory and on `disk`, which may be null. A disk serves one shard
/// at a time.
///
/// Handles `Offer`, `Store`, `Fetch` and `Suspect`. Publishes `BlockEvent` and `ShardEvent`.
///
/// When it drains, each block goes to `copies` of the others.
std::unique_ptr<Actor> make_shard(size_t ram_bytes, std::shared_ptr<Disk> disk, uint32_t copies = 1);

}  // namespace reprise
