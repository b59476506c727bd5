#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "actors/router/index/block_directory.hpp"
#include "actors/runtime/actor.hpp"

namespace reprise::connector {

/// Which blocks of some formats the shards hold, as of their last events. Thread-safe.
class Mirror {
 public:
  explicit Mirror(std::vector<FormatId> formats) : formats_(std::move(formats)) {}

  /// The actor that keeps it in step, and which it must outlive.
  std::unique_ptr<Actor> make_keeper();

  /// How many leading keys are there in every format. Nothing, rather than wait for a large event.
  std::optional<size_t> lookup(std::span<const BlockKey> keys);

 private:
  class Discovery;

  const std::vector<FormatId> formats_;
  std::timed_mutex mutex_;
  BlockDirectory directory_;
};

}  // namespace reprise::connector
