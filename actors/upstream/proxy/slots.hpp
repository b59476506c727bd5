#pragma once

#include <optional>
#include <span>
#include <vector>

#include "schema/block_key.hpp"
#include "schema/time.hpp"

namespace reprise {

/// llama-server's slots. Each holds one prompt, which the next call there replaces from where the two part.
/// Left to itself, the server gives a call the most similar slot, so a side call that shares an agent's
/// system prompt wipes out the agent's history.
class Slots {
 public:
  explicit Slots(uint32_t count) : slots_(count) {}

  struct Caller {
    std::span<const BlockKey> keys;
    /// What the server is thought to have of them, in a slot or in its prompt cache.
    size_t cached_blocks = 0;
    bool will_return = false;
  };

  /// The slot that the prompt goes on from, or else one that no paused session needs. Nothing leaves it to
  /// the server, which alone can save and restore a slot.
  std::optional<uint32_t> choose(const Caller& caller, Time now) const;
  /// The server's own choice: the most similar slot, or else the least recently used.
  std::optional<uint32_t> likely_choice(std::span<const BlockKey> keys) const;

  void occupy(uint32_t slot, std::span<const BlockKey> keys);
  /// Its session is expected back until `kept_until`.
  void vacate(uint32_t slot, Time now, Time kept_until);
  /// The server's own word on which slots are at work, for others' calls too, as of when it was `polled`.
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
