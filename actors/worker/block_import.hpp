#pragma once

#include <span>
#include <vector>

#include "actors/worker/block_pool.hpp"

namespace reprise {

/// What a block's bytes are checked against once they have left their pool. It covers the key, so a sound
/// block under the wrong name fails too.
uint64_t block_checksum(const BlockKey& key, std::span<const std::byte> bytes);

/// Brings a job's prefix into the pool from elsewhere, a run of blocks at a time. What it has gathered stays
/// pinned until it is destroyed.
class BlockImport {
 public:
  BlockImport(BlockPool& pool, std::span<const BlockKey> keys, size_t page_bytes);
  BlockImport(const BlockImport&) = delete;
  BlockImport& operator=(const BlockImport&) = delete;
  ~BlockImport();

  /// The blocks to ask for next. Empty when the prefix is whole, or the pool has no pages to spare.
  std::span<const BlockKey> next_run();
  /// Checks what came for that run, and gives the pages to write its sound leading blocks to.
  std::vector<Page> accept(std::span<const std::byte> bytes, std::span<const uint64_t> checksums);
  /// Those pages have been written.
  void commit();

  size_t imported_blocks() const { return imported_blocks_; }

 private:
  BlockPool& pool_;
  std::vector<BlockKey> keys_;
  size_t page_bytes_;
  /// The first `sealed_` hold their blocks; the rest are being written.
  std::vector<Page> pages_;
  size_t sealed_ = 0;
  size_t imported_blocks_ = 0;
};

}  // namespace reprise
