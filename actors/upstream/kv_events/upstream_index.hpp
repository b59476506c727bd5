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

/// What an engine has cached: by its KV events while they can be trusted, and else by guessing. It checks
/// each prediction against the reply.
class UpstreamIndex {
 public:
  /// With no `feed`, it only guesses.
  UpstreamIndex(const UpstreamInfo& info, std::optional<EventFeed> feed);

  struct Prediction {
    uint32_t tokens = 0;
    uint32_t cached_tokens = 0;
    bool is_exact = false;
    /// Set if it is a guess.
    std::optional<ApproximateIndex::Tick> last_used;
  };

  Prediction predict(std::span<const BlockKey> keys, uint32_t tokens, bool is_exact) const;
  /// The engine has computed this prompt.
  void computed(std::span<const BlockKey> keys, const Prediction& prediction);
  /// `pooled_tokens` are those that it was expected to load from the shards.
  void check(std::span<const BlockKey> keys, const Prediction& prediction, uint32_t pooled_tokens,
             const EngineUsage& usage);
  /// As in `EventFeed`.
  std::optional<uint64_t> accept(const EventFrame& frame) { return feed_->accept(frame); }
  void clear_approximate_index() { approximate_.clear(); }

  std::vector<BlockChanges> take_changes(FormatId format);
  std::vector<BlockChanges> snapshot(FormatId format) const;

  size_t capacity_blocks() const { return approximate_.capacity_blocks(); }
  uint32_t engine_block_tokens() const;
  /// Why it guesses although it was given events. Empty if it does not.
  std::string warning() const;
  void describe(JsonWriter& json) const;

 private:
  bool trusts_events() const { return feed_ && feed_->is_connected() && distrust_reason_.empty(); }
  /// Beside events, guesses count as the slower tier, so that neither's removals undo the other's stores.
  Tier approximate_tier() const { return feed_ ? Tier::host : Tier::device; }
  void check_events(const Prediction& prediction, uint32_t expected, const EngineUsage& usage);
  void distrust(std::string why);

  uint32_t listed_block_tokens_;
  bool reports_cached_tokens_;
  std::optional<EventFeed> feed_;
  ApproximateIndex approximate_;
  std::string distrust_reason_;
  /// Calls in a row that were not tokenized, that had more cached than the events said, and that agreed.
  uint32_t approximate_calls_ = 0;
  uint32_t mismatches_ = 0;
  uint32_t matches_ = 0;
  /// Totals, in the engine's tokens.
  uint64_t prompt_tokens_ = 0;
  uint64_t predicted_tokens_ = 0;
  uint64_t reported_tokens_ = 0;
};

}  // namespace reprise
