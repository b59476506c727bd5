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
  drain_request_ = actor_.message();
  ShardRing receivers;
  for (const Member& shard : actor_.members(role::shard)) {
    if (shard.address != actor_.self()) receivers.add(shard.name, shard.address);
  }
  if (receivers.empty()) return actor_.reply(Message::of<wire::Done>());
  for (auto& [format, blocks] : store_.blocks_in_ram()) {
    for (const HandoffBatch& batch : handoff_batches(std::move(blocks))) {
      for (auto& [receiver, labels] : receivers.divide(batch.labels, copies_))
        enqueue(receiver, format, {batch.claim, std::move(labels)});
    }
  }
  offer_next();
}

void ShardHandoff::enqueue(const Address& receiver, FormatId format, const HandoffBatch& batch) {
  const size_t block_bytes =
      store_.find(format, std::array{batch.labels.front().key}).at(0).block.record.bytes;
  for (const auto run :
       batch.labels | std::views::chunk(std::max<size_t>(tuning::block_run_bytes / block_bytes, 1)))
    transfers_.push_back({receiver, format, {batch.claim, {run.begin(), run.end()}}});
}

void ShardHandoff::offer_next() {
  // The reply is delayed, since fetches that were planned before the receivers had the blocks may be on their
  // way.
  if (transfers_.empty())
    return actor_.after(tuning::drain_idle_time,
                        [this] { actor_.reply(*drain_request_, Message::of<wire::Done>()); });
  const Transfer next = std::move(transfers_.front());
  transfers_.pop_front();
  Message offer = Message::of<wire::Offer>(
      [&](auto out) { wire::write(out, next.format, next.batch.claim, next.batch.labels); });
  offer.flow = {next.batch.claim.tenant, CallClass::batch};
  actor_.request<wire::Wanted>(next.receiver, std::move(offer), limits::block_fetch_wait,
                               [this, next](const Result<wire::Wanted::Reader>& wanted) {
                                 wanted ? deliver(next, *wanted) : offer_next();
                               });
}

void ShardHandoff::deliver(const Transfer& transfer, wire::Wanted::Reader wanted) try {
  const auto& [claim, offered] = transfer.batch;
  std::vector<BlockKey> keys;
  for (const BlockLabel& label : wire::pick(wanted, offered)) keys.push_back(label.key);
  std::vector<Hit> hits = store_.find(transfer.format, keys);
  std::erase_if(hits, [](const Hit& hit) { return hit.tier() == Tier::disk; });
  if (hits.empty()) return offer_next();

  std::vector<BlockLabel> labels;
  std::vector<uint64_t> checksums;
  for (const Hit& hit : hits) {
    labels.push_back({hit.block.record.address.key, hit.block.record.rank.depth});
    checksums.push_back(hit.block.record.checksum);
  }
  Message store = Message::of<wire::Store>(
      [&](auto out) { wire::write(out, transfer.format, claim, labels, checksums); });
  store.flow = {claim.tenant, CallClass::batch};
  store.bulk = FetchReply(hits, actor_.allocate_bulk(FetchReply::bytes_of(hits))).bulk();
  actor_.request<wire::Done>(transfer.receiver, std::move(store), limits::block_fetch_wait,
                             [this](const auto& /*outcome*/) { offer_next(); });
} catch (const Error&) {
  offer_next();  // Other transfers need the bulk memory.
}

}  // namespace reprise
