#pragma once

#include <atomic>
#include <expected>
#include <filesystem>
#include <mutex>

#include "actors/shard/disk.hpp"
#include "transport/descriptor.hpp"

namespace reprise {

/// A locked folder of block files. Every call blocks. `read` and the sizes are for any number of threads,
/// and the rest for one.
class CacheFolder {
 public:
  /// Makes the folder if it is not there. Throws an `Error` that names the cause.
  explicit CacheFolder(const std::filesystem::path& path);

  size_t footprint(size_t block_bytes) const;
  size_t overhead_bytes() const { return overhead_bytes_; }

  /// In order. Fails only if the machine is out of descriptors or memory.
  std::optional<std::vector<uint64_t>> serials() const;
  /// Checks the file's header and size, and not the block's bytes.
  std::expected<BlockRecord, Disk::Outcome> inspect(uint64_t serial) const;

  Disk::Outcome read(const Disk::Read& read) const;
  Disk::Outcome write(const Block& block);
  void renew(const BlockRecord& record);
  void remove(uint64_t serial);

 private:
  Descriptor open_block(uint64_t serial, int access) const;
  void measure_overhead();

  std::string name_;
  /// The version file, which holds the lock.
  Descriptor lock_;
  Descriptor blocks_;
  /// The file system's unit of allocation.
  size_t unit_bytes_ = 0;
  std::atomic<size_t> overhead_bytes_ = 0;
  /// Held while a header is rewritten.
  mutable std::mutex renewing_;
  /// The `errno` that was logged last, so that a full disk is logged once.
  int last_logged_errno_ = 0;
};

}  // namespace reprise
