#pragma once

#include <deque>

#include "actors/kv/drain_handoff.hpp"
#include "actors/runtime/composite_actor.hpp"
#include "actors/shard/block_store.hpp"

namespace reprise {

/// Migrates a draining shard's RAM blocks to other shards. Each block goes to the shards that own it once
/// this one is gone, which are the next that workers ask. What is on its disk stays there for its return.
class ShardHandoff {
 public:
  ShardHandoff(CompositeActor& actor, BlockStore& store, uint32_t copies)
      : actor_(actor), store_(store), copies_(copies) {}

  /// Answers the message being handled when it is done.
  void begin();
  bool has_begun() const { return drain_request_.has_value(); }

 private:
  /// At most one transfer's worth of a batch.
  struct Transfer {
    Address receiver;
    FormatId format{};
    HandoffBatch batch;
  };

  void enqueue(const Address& receiver, FormatId format, const HandoffBatch& batch);
  void offer_next();
  void deliver(const Transfer& transfer, wire::Wanted::Reader wanted);

  CompositeActor& actor_;
  BlockStore& store_;
  uint32_t copies_;
  std::optional<Message> drain_request_;
  std::deque<Transfer> transfers_;
};

}  // namespace reprise
