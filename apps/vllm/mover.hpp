#pragma once

#include <future>
#include <map>
#include <memory>

#include "actors/kv/shard_ring.hpp"
#include "actors/runtime/actor.hpp"
#include "apps/vllm/copy_thread.hpp"
#include "apps/vllm/transfer.hpp"
#include "schema/blocks.capnp.h"

namespace reprise::connector {

struct MoverOptions {
  FormatId format{};
  uint32_t block_bytes = 0;
  uint32_t run_blocks = 0;
  uint32_t shard_copies = 1;
  Duration timeout{};
};

/// Carries an engine's blocks to and from the shards, in runs, the oldest transfer first.
class Mover : public Actor {
 public:
  Mover(const MoverOptions& options, CopyThread& copies) : options_(options), copies_(copies) {}

  std::future<Door> entrance() { return entrance_.get_future(); }
  /// In its own turn.
  void begin(const std::shared_ptr<Transfer>& transfer);

 private:
  /// The saves, or the loads.
  struct Line {
    size_t free_runs = 0;
    /// By their order of arrival. One that is overdue is gone from here, though a copy may still share it.
    std::map<uint64_t, std::shared_ptr<Transfer>> transfers;

    std::shared_ptr<Transfer> find(uint64_t number) const;
  };

  /// What a fetch brought that is sound.
  struct Harvest {
    std::vector<uint32_t> placed;
    std::vector<BlockKey> damaged;
  };

  void start() override;
  void on_joined(const Member& shard) override { shards_.add(shard.name, shard.address); }
  void on_down(const Address& shard) override { shards_.remove(shard); }
  /// Starts the runs that there is room for, and ends the transfers that have nothing left.
  void proceed(Line& line);
  void end_run(Line& line, uint64_t number);

  void offer(uint64_t number, Transfer& save);
  void gather(uint64_t number, const std::shared_ptr<Transfer>& save, ShardRun run);
  void store(uint64_t number, const ShardRun& run, const Bulk& bulk, std::span<const uint64_t> checksums);
  void abandon_shard(uint64_t number, const Address& shard);

  void seek(Transfer& load, uint32_t block) const;
  void fetch(uint64_t number, const Transfer& load, const ShardRun& run);
  void on_fetched(uint64_t number, const ShardRun& run, const Result<wire::Blocks::Reader>& reply);
  /// On the copy thread.
  static Harvest scatter(Copier& copier, const MoverOptions& options, const Order& order, const ShardRun& run,
                         const Message& reply);
  void on_scattered(uint64_t number, const ShardRun& run, const Harvest& harvest);

  MoverOptions options_;
  CopyThread& copies_;
  std::promise<Door> entrance_;
  ShardRing shards_;
  Line saves_;
  Line loads_;
  uint64_t last_number_ = 0;
};

}  // namespace reprise::connector
