#include "actors/shard/shard_handoff.hpp"

#include <ranges>

#include "actors/kv/shard_ring.hpp"
#include "actors/kv/tuning.hpp"
#include "actors/shard/fetch_reply.hpp"
#include "actors/tuning.hpp"
#include "schema/codec/blocks_wire.hpp"
#include "schema/limits.hpp"

namespace reprise {

void ShardHandoff::begin() {
  if (has_begun()) throw Error::invalid("the shard is draining already");
  question_ = actor_.message();
  ShardRing heirs;
  for (const Member& shard : actor_.members(role::shard)) {
    if (shard.address != actor_.self()) heirs.add(shard.name, shard.address);
  }
  if (heirs.empty()) return actor_.reply(Message::of<wire::Done>());
  for (auto& [format, blocks] : store_.blocks_in_ram()) {
    for (const HandoffBatch& lot : lots_of(std::move(blocks))) {
      for (auto& [heir, labels] : heirs.divide(lot.labels, copies_))
        consign(heir, format, {lot.claim, std::move(labels)});
    }
  }
  offer_next();
}

void ShardHandoff::consign(const Address& heir, FormatId format, const HandoffBatch& lot) {
  const size_t block_bytes = store_.find(format, std::array{lot.labels.front().key}).at(0).block.record.bytes;
  for (const auto run :
       lot.labels | std::views::chunk(std::max<size_t>(tuning::block_run_bytes / block_bytes, 1)))
    consignments_.push_back({heir, format, {lot.claim, {run.begin(), run.end()}}});
}

void ShardHandoff::offer_next() {
  // The reply is delayed, since fetches that were planned before the receivers had the blocks may be on their
  // way.
  if (consignments_.empty())
    return actor_.after(tuning::drain_quiet, [this] { actor_.reply(*question_, Message::of<wire::Done>()); });
  const Consignment next = std::move(consignments_.front());
  consignments_.pop_front();
  Message offer = Message::of<wire::Offer>(
      [&](auto out) { wire::write(out, next.format, next.lot.claim, next.lot.labels); });
  offer.flow = {next.lot.claim.tenant, CallClass::batch};
  actor_.request<wire::Wanted>(next.heir, std::move(offer), limits::block_fetch_wait,
                               [this, next](const Result<wire::Wanted::Reader>& wanted) {
                                 wanted ? deliver(next, *wanted) : offer_next();
                               });
}

void ShardHandoff::deliver(const Consignment& consignment, wire::Wanted::Reader wanted) try {
  const auto& [claim, offered] = consignment.lot;
  std::vector<BlockKey> keys;
  for (const BlockLabel& label : wire::pick(wanted, offered)) keys.push_back(label.key);
  std::vector<Hit> hits = store_.find(consignment.format, keys);
  std::erase_if(hits, [](const Hit& hit) { return hit.tier() == Tier::disk; });
  if (hits.empty()) return offer_next();

  std::vector<BlockLabel> labels;
  std::vector<uint64_t> checksums;
  for (const Hit& hit : hits) {
    labels.push_back({hit.block.record.address.key, hit.block.record.standing.depth});
    checksums.push_back(hit.block.record.checksum);
  }
  Message store = Message::of<wire::Store>(
      [&](auto out) { wire::write(out, consignment.format, claim, labels, checksums); });
  store.flow = {claim.tenant, CallClass::batch};
  store.bulk = FetchReply(hits, actor_.allocate_bulk(FetchReply::bytes_of(hits))).bulk();
  actor_.request<wire::Done>(consignment.heir, std::move(store), limits::block_fetch_wait,
                             [this](const auto& /*outcome*/) { offer_next(); });
} catch (const Error&) {
  offer_next();  // Other transfers need the bulk memory.
}

}  // namespace reprise
