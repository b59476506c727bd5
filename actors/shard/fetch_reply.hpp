#pragma once

#include <span>
#include <vector>

#include "actors/runtime/message.hpp"
#include "actors/shard/block_store.hpp"

namespace reprise {

/// Builds the reply to a `Fetch`. Each block goes straight to its place in the bulk memory.
class FetchReply {
 public:
  static size_t bytes_of(std::span<const Hit> hits);

  /// `bulk` has the size of `hits`. Copies those that are in memory.
  FetchReply(std::vector<Hit> hits, Bulk bulk);

  std::span<const Hit> hits() const { return hits_; }
  const Bulk& bulk() const { return bulk_; }
  /// What the disk must fill in.
  const std::vector<Disk::Read>& reads() const { return reads_; }
  /// Takes the outcome of each read, and closes the gaps of those that failed.
  void complete(std::span<const Disk::Outcome> outcomes);

  Message message() const;

 private:
  std::vector<Hit> hits_;
  std::vector<Disk::Read> reads_;
  Bulk bulk_;
};

}  // namespace reprise
