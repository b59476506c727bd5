#pragma once

#include <future>
#include <map>
#include <memory>

#include "actors/kv/shard_ring.hpp"
#include "actors/runtime/actor.hpp"
#include "apps/vllm/copier.hpp"
#include "apps/vllm/transfer.hpp"
#include "gpu/job_thread.hpp"
#include "schema/blocks.capnp.h"

namespace reprise::connector {

struct MoverOptions {
  FormatId format{};
  uint32_t block_bytes = 0;
  uint32_t run_blocks = 0;
  uint32_t shard_copies = 1;
  Duration timeout{};
};

/// The actor that saves an engine's blocks to the shards and loads them back, in runs, the oldest transfer
/// first.
class BlockMover : public Actor {
 public:
  /// `copy_thread` does the blocking work that an actor must not do: copies and checksums.
  BlockMover(const MoverOptions& options, Copier& copier, JobThread& copy_thread)
      : options_(options), copier_(copier), copy_thread_(copy_thread) {}

  std::future<Door> door_when_started() { return started_.get_future(); }
  /// Call it only through the actor's door.
  void begin(const std::shared_ptr<Transfer>& transfer);

 private:
  /// The pending saves, or the pending loads.
  struct TransferQueue {
    size_t free_runs = 0;
    /// By order of arrival. One that has timed out is removed, though a running copy may still share it.
    std::map<uint64_t, std::shared_ptr<Transfer>> transfers;

    std::shared_ptr<Transfer> find(uint64_t number) const;
  };

  /// The blocks of a fetch that reached their slots, and those that failed their checksum.
  struct ScatterResult {
    std::vector<uint32_t> placed;
    std::vector<BlockKey> damaged;
  };

  void start() override;
  void on_joined(const Member& shard) override { shards_.add(shard.name, shard.address); }
  void on_down(const Address& shard) override { shards_.remove(shard); }
  /// Starts the runs that there is room for, and ends the transfers that have nothing left.
  void start_runs(TransferQueue& queue);
  void end_run(TransferQueue& queue, uint64_t number);

  void offer(uint64_t number, Transfer& save);
  void gather(uint64_t number, const std::shared_ptr<Transfer>& save, ShardRun run);
  void store(uint64_t number, const ShardRun& run, const Bulk& bulk, std::span<const uint64_t> checksums);
  void abandon_shard(uint64_t number, const Address& shard);

  void queue_fetch(Transfer& load, uint32_t block) const;
  void fetch(uint64_t number, const Transfer& load, const ShardRun& run);
  void on_fetched(uint64_t number, const ShardRun& run, const Result<wire::Blocks::Reader>& reply);
  /// On the copy thread.
  static ScatterResult scatter(Copier& copier, const MoverOptions& options, const TransferSpec& spec,
                               const ShardRun& run, const Message& reply);
  void on_scattered(uint64_t number, const ShardRun& run, const ScatterResult& result);

  MoverOptions options_;
  Copier& copier_;
  JobThread& copy_thread_;
  std::promise<Door> started_;
  ShardRing shards_;
  TransferQueue saves_;
  TransferQueue loads_;
  uint64_t last_number_ = 0;
};

}  // namespace reprise::connector
