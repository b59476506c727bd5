#include "actors/shard/fetch_reply.hpp"

#include <cstring>
#include <utility>

#include "schema/codec/blocks_wire.hpp"

namespace reprise {

size_t FetchReply::bytes_of(std::span<const Hit> hits) {
  size_t bytes = 0;
  for (const Hit& hit : hits) bytes += hit.block.record.bytes;
  return bytes;
}

FetchReply::FetchReply(std::vector<Hit> hits, Bulk bulk) : hits_(std::move(hits)), bulk_(std::move(bulk)) {
  size_t offset = 0;
  for (const Hit& hit : hits_) {
    const std::span place = bulk_.bytes().subspan(offset, hit.block.record.bytes);
    if (hit.tier() == Tier::disk) {
      reads_.emplace_back(hit.block.record, place);
    } else {
      std::memcpy(place.data(), hit.block.memory.get(), place.size());
    }
    offset += place.size();
  }
}

void FetchReply::complete(std::span<const Disk::Outcome> outcomes) {
  const std::span memory = bulk_.bytes();
  auto outcome = outcomes.begin();
  size_t from = 0;
  size_t to = 0;
  for (Hit& hit : std::exchange(hits_, {})) {
    const size_t bytes = hit.block.record.bytes;
    if (hit.tier() != Tier::disk || *outcome++ == Disk::Outcome::done) {
      if (to != from) std::memmove(&memory[to], &memory[from], bytes);
      to += bytes;
      hits_.push_back(std::move(hit));
    }
    from += bytes;
  }
  if (to != from) bulk_ = to == 0 ? Bulk() : bulk_.first(to);
}

Message FetchReply::message() const {
  Message blocks = Message::of<wire::Blocks>([&](auto out) {
    wire::write_list(out.initFound(hits_.size()), hits_, [](auto found, const Hit& hit) {
      found.setIndex(hit.index);
      found.setTier(static_cast<wire::Tier>(hit.tier()));
      found.setChecksum(hit.block.record.checksum);
    });
  });
  blocks.bulk = bulk_;
  return blocks;
}

}  // namespace reprise
