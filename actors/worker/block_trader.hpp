#pragma once

#include <functional>
#include <list>

#include "actors/runtime/actor.hpp"
#include "actors/worker/block_import.hpp"
#include "gpu/engine.hpp"
#include "schema/job.capnp.h"

namespace reprise {

/// The part of a worker that copies blocks to and from its peers (`Fetch` in job.capnp), while its batch
/// steps on.
class BlockTrader : public Actor {
 protected:
  using ImportHandler = std::function<void(size_t blocks)>;

  void start() override { on_request(&BlockTrader::on_fetch); }

  virtual Engine& engine() = 0;
  virtual BlockPool& pool() = 0;
  /// Pages have been stored or unpinned.
  virtual void on_pool_changed() = 0;

  /// Fetches those of `keys` that are missing here, and then says how many came. It stops early, and does not
  /// fail, if the source is slow, gone, wrong or short of them.
  void import_blocks(const Address& source, const Flow& flow, std::span<const BlockKey> keys,
                     ImportHandler done);
  /// For the destructor of the class that owns the pool.
  void abandon_imports() { imports_.clear(); }

 private:
  struct Import {
    Address source;
    Flow flow;
    ImportHandler done;
    std::unique_ptr<BlockImport> blocks;
  };
  using ImportHandle = std::list<Import>::iterator;

  void fetch_next(ImportHandle transfer);
  void store(ImportHandle transfer, wire::Blocks::Reader blocks);
  void finish(ImportHandle transfer);
  void on_fetch(wire::Fetch::Reader fetch);

  std::list<Import> imports_;
};

}  // namespace reprise
