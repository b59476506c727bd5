#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "actors/upstream/kv_events/event_index.hpp"
#include "actors/upstream/kv_events/event_socket.hpp"

namespace reprise {

/// Keeps the index of one rank of an engine in step with its publisher. It applies batches in order and once
/// each, asks for those that are missing, and starts afresh when they cannot be had or the engine is new.
class EventFeed {
 public:
  struct Counts {
    /// Those that were applied.
    uint64_t batches = 0;
    /// Messages, batches and events that could not be decoded.
    uint64_t undecodable = 0;
    /// Runs of missing batches, whether a replay filled them or not.
    uint64_t gaps = 0;
    uint64_t restarts = 0;
    /// Stores that were not indexed because their parent is unknown.
    uint64_t orphans = 0;
  };

  EventFeed(uint32_t block_tokens, bool can_replay) : index_(block_tokens), can_replay_(can_replay) {}

  /// Returns the sequence to ask the replay socket for, if any. It asks for one replay at a time.
  std::optional<uint64_t> accept(const EventFrame& frame);

  /// What has changed in a tier since the last call for it. Changes to `device` and `host` pile up until
  /// then.
  BlockChanges take_changes(FormatId format, Tier tier) { return index_.take_changes(format, tier); }
  std::vector<BlockKey> keys(Tier tier) const { return index_.keys(tier); }
  /// How many of the leading keys it holds, in any tier.
  size_t match(std::span<const BlockKey> keys) const { return index_.match(keys); }

  const Counts& counts() const { return counts_; }
  bool is_connected() const { return is_connected_; }
  /// Zero until a store is seen.
  uint32_t engine_block_tokens() const { return index_.engine_block_tokens(); }

 private:
  struct Replay {
    /// It begins with the last batch that we have, to show whether this is still the same engine.
    bool awaits_fingerprint = false;
    bool has_advanced = false;
    /// The rest of it is of no use, and another must follow.
    bool is_invalid = false;
  };

  void hold(const EventFrame& frame);
  void take_replayed(const EventFrame& frame);
  std::optional<uint64_t> end_replay();
  /// Applies buffered batches until a replay is needed, and gives the sequence to replay from.
  std::optional<uint64_t> advance();
  /// False if the batch must wait for those before it.
  bool take_live(const EventFrame& frame);
  bool is_duplicate(const EventFrame& frame) const;
  void apply(const EventFrame& frame);
  void skip_to(uint64_t sequence);
  void restart();

  EventIndex index_;
  bool can_replay_;
  Counts counts_;
  bool is_connected_ = false;

  uint64_t next_sequence_ = 0;
  std::optional<uint64_t> last_live_;
  /// Hashes of the payloads just before `next_sequence_`. A batch has a timestamp, so a restarted engine's
  /// never match.
  std::deque<uint64_t> fingerprints_;

  std::optional<Replay> replay_;
  bool must_catch_up_ = false;
  /// The gap at `next_sequence_` has been counted and asked for.
  bool is_gap_known_ = false;
  /// Whether the first buffered batch has already been counted as a restart, which may happen only once.
  bool has_counted_restart_ = false;
  /// Live batches that wait for a replay to end.
  std::deque<EventFrame> held_;
  size_t held_bytes_ = 0;
};

}  // namespace reprise
