#include "schema/codec/blocks_wire.hpp"

#include <capnp/any.h>

#include <utility>

namespace reprise::wire {

reprise::BlockKey read(BlockKey::Reader in) {
  return {in.getLow(), in.getHigh()};
}

void write(BlockKey::Builder out, const reprise::BlockKey& key) {
  out.setLow(key.low);
  out.setHigh(key.high);
}

std::vector<reprise::BlockKey> read(capnp::List<BlockKey>::Reader in) {
  // A prompt has thousands of keys. They have our memory layout unless the sender has a later schema.
  const auto bytes = capnp::AnyList::Reader(in).getRawBytes();
  if (bytes.size() == 0 || bytes.size() != in.size() * sizeof(reprise::BlockKey))
    return read_list(in, reader);
  const auto* keys = reinterpret_cast<const reprise::BlockKey*>(bytes.begin());
  return {keys, keys + in.size()};
}

void write(capnp::List<BlockKey>::Builder out, std::span<const reprise::BlockKey> keys) {
  write_list(out, keys, writer);
}

BlockLabel read(Label::Reader in) {
  return {{in.getLow(), in.getHigh()}, in.getDepth()};
}

void write(Label::Builder out, const BlockLabel& label) {
  out.setLow(label.key.low);
  out.setHigh(label.key.high);
  out.setDepth(label.depth);
}

reprise::Claim read(Claim::Reader in) {
  return {in.getTenant(), in.getWeight(), in.getCacheShare(), WallTime(Duration(in.getUntilNs()))};
}

void write(Claim::Builder out, const reprise::Claim& claim) {
  out.setTenant(claim.tenant);
  out.setWeight(claim.weight);
  out.setCacheShare(claim.cache_share);
  out.setUntilNs(Duration(claim.until.time_since_epoch()).count());
}

reprise::BlockChanges read(BlockChanges::Reader in) {
  return {FormatId{in.getFormat()}, read_enum(in.getTier(), reprise::Tier::disk), read(in.getStored()),
          read(in.getRemoved())};
}

void write(BlockChanges::Builder out, const reprise::BlockChanges& changes) {
  out.setFormat(std::to_underlying(changes.format));
  out.setTier(static_cast<Tier>(changes.tier));
  write(out.initStored(changes.stored.size()), changes.stored);
  write(out.initRemoved(changes.removed.size()), changes.removed);
}

void write(BlockEvent::Builder out, uint64_t number, bool is_snapshot,
           std::span<const reprise::BlockChanges> changes) {
  out.setNumber(number);
  out.setSnapshot(is_snapshot);
  write_list(out.initChanges(changes.size()), changes, writer);
}

void write(Offer::Builder out, FormatId format, const reprise::Claim& claim,
           std::span<const BlockLabel> blocks) {
  out.setFormat(std::to_underlying(format));
  write(out.initClaim(), claim);
  write_list(out.initBlocks(blocks.size()), blocks, writer);
}

void write(Store::Builder out, FormatId format, const reprise::Claim& claim,
           std::span<const BlockLabel> blocks, std::span<const uint64_t> checksums) {
  out.setFormat(std::to_underlying(format));
  write(out.initClaim(), claim);
  write_list(out.initBlocks(blocks.size()), blocks, writer);
  out.setChecksums(list(checksums));
}

}  // namespace reprise::wire
