#include "apps/vllm/shard_block_index.hpp"

#include <algorithm>

#include "apps/vllm/tuning.hpp"
#include "schema/codec/blocks_wire.hpp"

namespace reprise::connector {

/// The actor that applies the shards' block events to the index.
class ShardBlockIndex::Subscriber : public Actor {
 public:
  explicit Subscriber(ShardBlockIndex& index) : index_(index) {}

 private:
  void start() override {
    on(&Subscriber::on_blocks);
    watch(role::shard);
  }

  void on_joined(const Member& shard) override {
    const std::scoped_lock lock(index_.mutex_);
    index_.directory_.add(shard.address, true);
    subscribe<wire::BlockEvent>(shard.address, true);
  }

  void on_down(const Address& shard) override {
    const std::scoped_lock lock(index_.mutex_);
    index_.directory_.remove(shard);
  }

  void on_blocks(wire::BlockEvent::Reader event) {
    std::vector<BlockChanges> changes;
    for (const wire::BlockChanges::Reader change : event.getChanges()) {
      if (std::ranges::contains(index_.formats_, FormatId{change.getFormat()}))
        changes.push_back(wire::read(change));
    }
    // The directory takes an empty event for a heartbeat, so one with only other formats' changes must not
    // look empty.
    if (changes.empty() && event.getChanges().size() > 0) changes.emplace_back();

    const std::scoped_lock lock(index_.mutex_);
    if (!index_.directory_.apply(message().sender, event.getNumber(), event.getSnapshot(), changes))
      subscribe<wire::BlockEvent>(message().sender, true);
  }

  ShardBlockIndex& index_;
};

std::unique_ptr<Actor> ShardBlockIndex::make_subscriber() {
  return std::make_unique<Subscriber>(*this);
}

std::optional<size_t> ShardBlockIndex::lookup(std::span<const BlockKey> keys) {
  const std::unique_lock lock(mutex_, tuning::connector_lookup_wait);
  if (!lock) return std::nullopt;
  for (const FormatId format : formats_) {
    size_t held = 0;
    for (const BlockSpan& stretch : directory_.match(format, keys)) {
      if (stretch.first == held) held += stretch.blocks;
    }
    keys = keys.first(held);
  }
  return keys.size();
}

}  // namespace reprise::connector
