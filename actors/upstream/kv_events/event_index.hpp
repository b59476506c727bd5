#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "actors/upstream/kv_events/kv_events.hpp"
#include "schema/blocks.hpp"
#include "schema/limits.hpp"

namespace reprise {

/// An exact index of one engine rank's KV cache, built from its KV events and keyed by Reprise's block keys.
/// The engine's blocks may be of any size: a key belongs to the block in which it ends. GPU memory is
/// `Tier::device`, and every other medium `Tier::host`.
class EventIndex {
 public:
  enum class Outcome : uint8_t {
    applied,
    /// A store whose parent is unknown, so that its tokens cannot be named.
    orphaned,
    /// A store whose tokens and hashes do not agree in number.
    malformed,
  };

  /// Past about `budget_bytes` it forgets the oldest blocks, those off the GPU first.
  explicit EventIndex(uint32_t block_tokens, size_t budget_bytes = limits::event_index_bytes);

  Outcome apply(const KvEvent& event);
  void clear();

  BlockChanges take_changes(FormatId format, Tier tier) { return changes_[tier].take(format, tier); }
  /// In the order of their arrival, so that a chain stays in one piece.
  std::vector<BlockKey> keys(Tier tier) const;
  /// How many of the leading keys it holds, in any tier.
  size_t match(std::span<const BlockKey> keys) const;
  /// Zero until a store is seen.
  uint32_t engine_block_tokens() const { return engine_block_tokens_; }

 private:
  /// The state of Reprise's hash chain at the end of one of the engine's blocks.
  struct Link {
    /// The last key so far, or the root.
    BlockKey key;
    /// The tokens since that key.
    Tokens tail;
    /// No key of ours names this block or any after it.
    bool is_opaque = false;

    bool operator==(const Link&) const = default;
  };

  struct Block {
    bool is_in(Tier tier) const;
    bool is_held() const { return is_in(Tier::device) || is_in(Tier::host); }
    size_t bytes() const;

    Link link;
    /// The block's keys before the last, which is in `link` if `ends_key`. Most blocks therefore need no
    /// allocation.
    std::vector<BlockKey> earlier_keys;
    uint64_t stored_at = 0;
    /// For each `Medium`.
    std::array<uint8_t, 4> copies{};
    bool ends_key = false;
  };

  struct KeyEntry {
    /// How many of the engine's blocks end the key, in the device's tier and in the host's.
    std::array<uint32_t, 2> blocks{};
    uint64_t arrived_at = 0;
  };

  /// How well a group of layers tells which prefixes can be reused.
  enum class Fit : uint8_t { none, windowed, whole };

  bool follows(const KvEvent& event);
  Outcome store(const KvEvent& event);
  bool is_cache_hit_report(const KvEvent& event) const;
  Block describe(const Link& parent, const KvEvent& event, size_t position) const;
  Block& admit(EngineHash hash, Block&& block, Medium medium);
  void remove(EngineHash hash, Medium medium);
  void set_copies(Block& block, Medium medium, uint8_t copies);
  void count_key(const BlockKey& key, Tier tier, bool is_stored);
  void forget(EngineHash hash);
  void shed();

  uint32_t block_tokens_;
  size_t budget_bytes_;
  size_t used_bytes_ = 0;
  uint64_t clock_ = 0;
  boost::unordered_flat_map<EngineHash, Block> blocks_;
  /// The latest blocks to lose their last copy. They stay known for a while, since an engine may announce a
  /// block in a lower tier after it has removed that block, or its parent, from the GPU.
  std::deque<EngineHash> recently_removed_;
  boost::unordered_flat_map<BlockKey, KeyEntry, std::hash<BlockKey>> keys_held_;
  ByTier<ChangeLog> changes_;

  /// A hybrid model announces each prefix once for each group of layers. One group stands for all.
  uint64_t group_ = 0;
  Fit fit_ = Fit::none;
  uint32_t engine_block_tokens_ = 0;
};

}  // namespace reprise
