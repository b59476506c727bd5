#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "actors/runtime/runtime.hpp"
#include "apps/node/cluster_spec.hpp"
#include "apps/vllm/mover.hpp"
#include "apps/vllm/shard_block_index.hpp"
#include "transport/transport.hpp"

namespace reprise::connector {

/// A node inside another program's process. Unlike a `Node`, it leaves the allocator and the limits of that
/// process alone, and its threads take none of its signals. Its members mean what they do in
/// reprise_connector.h, and throw an `Error` if they are misused.
class EmbeddedNode {
 public:
  EmbeddedNode(const std::filesystem::path& cluster_file, std::string name);

  size_t shards() const { return runtime_->members(role::shard).size(); }

  void mirror(std::vector<FormatId> formats);
  std::optional<size_t> lookup(std::span<const BlockKey> keys);

  void attach(FormatId format, const reprise_pages& pages, Seconds timeout);
  void announce(std::string model);
  void submit(TransferSpec spec);
  size_t poll(std::span<reprise_outcome> into) { return outcomes_.take(into); }

 private:
  void require_pages() const;

  std::string name_;
  ClusterSpec cluster_;
  FormatId format_{};
  std::optional<PageLayout> layout_;
  /// Used only in functions posted to `mover_door_`.
  BlockMover* mover_ = nullptr;
  // Each of these is used by those after it.
  OutcomeQueue outcomes_;
  std::optional<ShardBlockIndex> index_;
  std::optional<Scheduler> scheduler_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Copier> copier_;
  std::optional<JobThread> copy_thread_;
  Door mover_door_;
  std::optional<Runtime> runtime_;
};

}  // namespace reprise::connector
