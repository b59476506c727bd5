#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "schema/block_key.hpp"
#include "schema/claim.hpp"

namespace reprise {

/// A block's metadata.
struct BlockRecord {
  BlockAddress address;
  EvictionRank rank;
  size_t bytes = 0;
  uint64_t checksum = 0;
  /// Names its copy on a disk. Serials grow in the order of writing, and 0 is none.
  uint64_t serial = 0;
};

struct Block {
  BlockRecord record;
  /// Its bytes, unless they are only on disk.
  std::shared_ptr<const std::byte> memory;

  std::span<const std::byte> bytes() const { return {memory.get(), record.bytes}; }
};

/// The asynchronous interface to a shard's persistent storage. No call blocks, and callbacks come on any
/// thread.
///
/// `list`, `write`, `renew` and `remove` take effect one at a time, in the order of the calls; reads overtake
/// them. The caller bounds what is pending, and keeps the sum of its blocks' footprints within the capacity.
class Disk {
 public:
  enum class Outcome {
    done,
    /// The block is not as it was written, or cannot be.
    failed,
    /// The machine lacked something: space for a write, descriptors or memory for a read.
    exhausted,
  };

  struct Listing {
    std::vector<BlockRecord> records;
    /// How many were found corrupt, and removed.
    size_t damaged = 0;
    bool is_last = false;
  };

  struct Read {
    BlockRecord record;
    std::span<std::byte> into;
  };

  virtual ~Disk() = default;

  virtual size_t capacity_bytes() const = 0;
  /// How much of the capacity a block of this size takes.
  virtual size_t footprint(size_t block_bytes) const = 0;
  /// How much is taken that belongs to no block. It may grow with writes.
  virtual size_t overhead_bytes() const = 0;

  /// Tells what it holds, in pieces, in the order of the serials.
  virtual void list(std::function<void(Listing)> found) = 0;
  /// Reads at least one block, and checks each. The memory must live as long as `done` does.
  virtual void read(std::vector<Read> reads, std::function<void(std::vector<Outcome>)> done) = 0;
  /// Atomic: the block is written whole, or not at all.
  virtual void write(Block block, std::function<void(Outcome)> done) = 0;
  /// Saves these blocks' new claims.
  virtual void renew(std::vector<BlockRecord> records, std::function<void()> done) = 0;
  virtual void remove(std::vector<uint64_t> serials) = 0;
};

}  // namespace reprise
