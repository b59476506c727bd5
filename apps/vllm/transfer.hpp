#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "apps/vllm/reprise_connector.h"
#include "schema/block_key.hpp"
#include "schema/ids.hpp"
#include "schema/time.hpp"

namespace reprise::connector {

/// A queue of transfer outcomes, which the engine polls. Thread-safe.
class OutcomeQueue {
 public:
  void add(const reprise_outcome& outcome);
  size_t take(std::span<reprise_outcome> into);

 private:
  std::mutex mutex_;
  std::deque<reprise_outcome> waiting_;
};

/// A save or a load that the engine has requested.
struct TransferSpec {
  uint64_t ticket = 0;
  bool is_save = false;
  std::vector<BlockKey> keys;
  std::vector<uint32_t> slots;
  uint32_t depth = 0;
  WallTime keep_until;
};

/// Some of a transfer's blocks, by index, that go to or come from one shard together.
struct ShardRun {
  Address shard;
  std::vector<uint32_t> blocks;
};

/// Tracks the progress of one save or load. Everything that may still touch its slots shares it, and its
/// destructor reports the outcome. So there is exactly one outcome, whatever fails, and never too soon.
class Transfer {
 public:
  Transfer(TransferSpec requested, OutcomeQueue& outcomes);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  void queue(const Address& shard, uint32_t block) { queues_[shard].insert(block); }
  /// The run that has the earliest block, since a load is of use only from its start. One must be queued.
  ShardRun take_run(size_t max_blocks);
  bool has_queued() const { return !queues_.empty(); }
  void drop_shard(const Address& shard) { queues_.erase(shard); }

  /// Queues a block of a load at the first of `sources` that has not been tried. If there is none, the load
  /// ends before that block.
  void queue_fetch(uint32_t block, std::span<const Address> sources);
  void arrived(uint32_t block) { has_arrived_[block] = true; }
  bool has_arrived(uint32_t block) const { return has_arrived_[block]; }
  void stored(size_t copies) { stored_copies_ += copies; }

  const TransferSpec spec;
  /// The requests and copies that it waits for.
  size_t pending_steps = 0;

 private:
  OutcomeQueue& outcomes_;
  /// The blocks queued for each shard. No set is empty.
  std::map<Address, std::set<uint32_t>> queues_;
  std::set<std::pair<uint32_t, Address>> tried_;
  size_t useful_blocks_;
  std::vector<bool> has_arrived_;
  size_t stored_copies_ = 0;
};

}  // namespace reprise::connector
