#pragma once

#include <span>

#include "schema/blocks.capnp.h"
#include "schema/blocks.hpp"
#include "schema/claim.hpp"
#include "schema/codec/wire.hpp"

namespace reprise::wire {

reprise::BlockKey read(BlockKey::Reader in);
void write(BlockKey::Builder out, const reprise::BlockKey& key);

std::vector<reprise::BlockKey> read(capnp::List<BlockKey>::Reader in);
/// `out` has the size of `keys`.
void write(capnp::List<BlockKey>::Builder out, std::span<const reprise::BlockKey> keys);

BlockLabel read(Label::Reader in);
void write(Label::Builder out, const BlockLabel& label);

reprise::Claim read(Claim::Reader in);
void write(Claim::Builder out, const reprise::Claim& claim);

reprise::BlockChanges read(BlockChanges::Reader in);
void write(BlockChanges::Builder out, const reprise::BlockChanges& changes);

void write(BlockEvent::Builder out, uint64_t number, bool is_snapshot,
           std::span<const reprise::BlockChanges> changes);

void write(Offer::Builder out, FormatId format, const reprise::Claim& claim,
           std::span<const BlockLabel> blocks);
void write(Store::Builder out, FormatId format, const reprise::Claim& claim,
           std::span<const BlockLabel> blocks, std::span<const uint64_t> checksums);

/// The offered items that are wanted. An index that is out of range is ignored.
template <class Items>
Items pick(Wanted::Reader wanted, const Items& offered) {
  Items picked;
  for (const uint32_t index : wanted.getIndices()) {
    if (index < offered.size()) picked.push_back(offered[index]);
  }
  return picked;
}

}  // namespace reprise::wire
