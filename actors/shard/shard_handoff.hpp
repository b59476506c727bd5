#pragma once

#include <deque>

#include "actors/kv/drain_handoff.hpp"
#include "actors/runtime/actor.hpp"
#include "actors/shard/block_store.hpp"

namespace reprise {

/// A shard's actor, as far as it can hand its RAM over. Each block goes to the shards that own it once this
/// one is gone, which are the next that workers ask. What is on its disk stays there for its return.
class ShardHandoff : public Actor {
 protected:
  /// Answers the message being handled when it is done. `store` must last until then.
  void bequeath(BlockStore& store, uint32_t copies);
  bool is_bequeathing() const { return question_.has_value(); }

 private:
  /// At most one transfer's worth of a lot.
  struct Consignment {
    Address heir;
    FormatId format{};
    HandoffBatch lot;
  };

  void consign(const Address& heir, FormatId format, const HandoffBatch& lot);
  void offer_next();
  void deliver(const Consignment& consignment, wire::Wanted::Reader wanted);

  BlockStore* store_ = nullptr;
  std::optional<Message> question_;
  std::deque<Consignment> consignments_;
};

}  // namespace reprise
