#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/upstream/health/upstream_info.hpp"
#include "actors/upstream/kv_events/approximate_index.hpp"
#include "actors/upstream/kv_events/event_feed.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// Predicts an engine's prefix cache hits: from its KV events while they are trusted, and otherwise from an
/// approximate index. Each prediction is checked against the reply.
class UpstreamIndex {
 public:
  /// With no `feed`, only the approximate index is used.
  UpstreamIndex(const UpstreamInfo& info, std::optional<EventFeed> feed);

  struct Prediction {
    uint32_t tokens = 0;
    uint32_t cached_tokens = 0;
    bool is_exact = false;
    /// Set if the prediction came from the approximate index.
    std::optional<ApproximateIndex::Tick> last_used;
  };

  Prediction predict(std::span<const BlockKey> keys, uint32_t tokens, bool is_exact) const;
  /// The engine has computed this prompt.
  void computed(std::span<const BlockKey> keys, const Prediction& prediction);
  /// `pooled_tokens` are those that it was expected to load from the shards.
  void check(std::span<const BlockKey> keys, const Prediction& prediction, uint32_t pooled_tokens,
             const EngineUsage& usage);
  /// Applies a batch of KV events. Returns the batch to replay from, if there is a gap.
  std::optional<uint64_t> accept(const EventFrame& frame) { return feed_->accept(frame); }
  void clear_approximate_index() { approximate_.clear(); }

  std::vector<BlockChanges> take_changes(FormatId format);
  std::vector<BlockChanges> snapshot(FormatId format) const;

  size_t capacity_blocks() const { return approximate_.capacity_blocks(); }
  uint32_t engine_block_tokens() const;
  /// Why the approximate index is used although KV events are configured. Empty if it is not.
  std::string warning() const;
  void describe(JsonWriter& json) const;

 private:
  bool trusts_events() const { return feed_ && feed_->is_connected() && distrust_reason_.empty(); }
  /// With KV events, approximate blocks are published as the host tier, so that one index's removals do not
  /// undo the other's stores.
  Tier approximate_tier() const { return feed_ ? Tier::host : Tier::device; }
  void check_events(const Prediction& prediction, uint32_t expected, const EngineUsage& usage);
  void distrust(std::string why);

  uint32_t listed_block_tokens_;
  bool reports_cached_tokens_;
  std::optional<EventFeed> feed_;
  ApproximateIndex approximate_;
  std::string distrust_reason_;
  /// Consecutive calls that were not tokenized exactly, that hit more than the events showed, and that
  /// matched them.
  uint32_t approximate_calls_ = 0;
  uint32_t mismatches_ = 0;
  uint32_t matches_ = 0;
  /// Totals, in the engine's tokens.
  uint64_t prompt_tokens_ = 0;
  uint64_t predicted_tokens_ = 0;
  uint64_t reported_tokens_ = 0;
};

}  // namespace reprise
