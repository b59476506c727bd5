#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "actors/router/index/block_directory.hpp"
#include "actors/runtime/actor.hpp"

namespace reprise::connector {

/// A local index of the blocks that the shards hold in some formats, as of their last events. Thread-safe.
class ShardBlockIndex {
 public:
  explicit ShardBlockIndex(std::vector<FormatId> formats) : formats_(std::move(formats)) {}

  /// Makes the actor that updates the index. The index must outlive it.
  std::unique_ptr<Actor> make_subscriber();

  /// How many leading keys are held in every format. Empty if a large event is being applied, so as not to
  /// block.
  std::optional<size_t> lookup(std::span<const BlockKey> keys);

 private:
  class Subscriber;

  const std::vector<FormatId> formats_;
  std::timed_mutex mutex_;
  BlockDirectory directory_;
};

}  // namespace reprise::connector
