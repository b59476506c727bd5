#pragma once

#include <optional>
#include <span>
#include <vector>

#include "schema/block_key.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Assigns calls to llama-server's slots. A slot holds one prompt, which the next call there overwrites from
/// where they diverge. The server itself picks the most similar slot, so a side call that shares an agent's
/// system prompt would wipe out the agent's history.
class Slots {
 public:
  explicit Slots(uint32_t count) : slots_(count) {}

  struct Caller {
    std::span<const BlockKey> keys;
    /// How many of the keys the server probably has, in a slot or in its prompt cache.
    size_t cached_blocks = 0;
    bool will_return = false;
  };

  /// The slot whose prompt this one extends, or else one that no paused session needs. Gives nothing to let
  /// the server choose, since only it can save and restore a slot.
  std::optional<uint32_t> choose(const Caller& caller, Time now) const;
  /// The server's own choice: the most similar slot, or else the least recently used.
  std::optional<uint32_t> likely_choice(std::span<const BlockKey> keys) const;

  void occupy(uint32_t slot, std::span<const BlockKey> keys);
  /// Its session is expected back until `kept_until`.
  void vacate(uint32_t slot, Time now, Time kept_until);
  /// Records the server's report of a slot's state, which covers other clients' calls too, as of `polled`.
  void note_busy(uint32_t slot, bool is_busy, Time polled);

 private:
  struct Slot {
    bool is_free() const { return !has_our_call && !has_other_call; }

    std::vector<BlockKey> keys;
    bool has_our_call = false;
    bool has_other_call = false;
    Time used;
    Time kept_until;
  };

  /// Of the free slots that `admits`: the one that has most of the prompt, and then the least recently used.
  std::optional<uint32_t> best(std::span<const BlockKey> keys, const auto& admits) const;

  std::vector<Slot> slots_;
};

}  // namespace reprise
