#pragma once

#include <cstdint>
#include <deque>
#include <random>
#include <vector>

#include "schema/blocks.hpp"

namespace reprise {

struct FleetShape {
  uint32_t workers = 256;
  uint32_t shards = 16;
  /// Per worker. With what only the shards hold, that makes just over 10M distinct blocks.
  uint32_t device_blocks = 20'000;
  uint32_t host_blocks = 23'000;
  /// 100,000 tokens. A session ends once it has outgrown them.
  uint32_t prompt_blocks = 6'250;
  uint64_t seed = 1;
};

struct FleetEvent {
  /// Workers are numbered from 0, and shards after them.
  uint32_t holder = 0;
  BlockChanges changes;
};

/// How much of a prompt is new: one turn, a large part, or all of it.
enum class CacheHit { warm, mixed, cold };

/// A prompt, with the block events that a router receives before it.
struct FleetStep {
  std::vector<FleetEvent> events;
  uint64_t session = 0;
  std::vector<BlockKey> prompt;
  CacheHit cache_hit = CacheHit::warm;
  /// Whether the prompt is within 4% of `prompt_blocks`. The others come from younger sessions.
  bool is_full_length = false;
};

/// Generates the prompts and block events of a fleet. Agent sessions share a few system prompts, grow turn
/// by turn and sometimes move. Workers prefill in chunks, decode block by block, and demote and evict the
/// tails of the sessions that were used longest ago. Shards keep a quarter of the sessions. Events of
/// different holders interleave. The history chooses the workers itself, whatever a router decides.
class FleetHistory {
 public:
  explicit FleetHistory(const FleetShape& shape = {});

  /// Valid until the next call.
  const FleetStep& next();
  /// Whether the workers have filled up, and then evicted as many blocks as they hold.
  bool is_steady() const;

 private:
  /// The blocks of a session: the first `shared` are its system prompt's.
  struct Chain {
    BlockKey key(uint32_t depth) const;

    uint64_t id = 0;
    uint64_t system_prompt = 0;
    uint32_t shared = 0;
    uint32_t end = 0;
    uint32_t pooled_end = 0;
  };

  struct Session {
    Chain chain;
    uint32_t worker = 0;
  };

  /// A worker has a chain's own blocks on its device up to `device_end`, and the rest in host memory.
  struct CachedChain {
    Chain chain;
    uint32_t device_end = 0;
  };

  struct Worker {
    /// The most recently used is last.
    std::vector<CachedChain> cached_chains;
    uint32_t device_blocks = 0;
    uint32_t host_blocks = 0;
  };

  enum class Change { store, remove };

  uint32_t between(uint32_t low, uint32_t high);
  Chain new_chain();
  void take_turn(Session& session);
  void serve(const Chain& chain, uint32_t worker, uint32_t reply_blocks);
  void evict(uint32_t worker);
  void write_to_shards(Chain& chain);
  void retire(Chain chain);
  void publish(uint32_t worker, Tier tier, Change change, const Chain& chain, uint32_t first, uint32_t end);
  void publish_on_shards(Tier tier, Change change, const Chain& chain, uint32_t first);
  void enqueue(uint32_t holder, Tier tier, Change change, std::span<const BlockKey> keys);
  void deliver_events();

  FleetShape shape_;
  std::mt19937_64 random_;
  uint64_t chains_ = 0;
  uint64_t evicted_blocks_ = 0;
  std::vector<Session> sessions_;
  std::vector<Worker> workers_;
  std::deque<Chain> retired_in_memory_;
  std::deque<Chain> retired_on_disk_;

  /// Each holder's events that are not yet delivered, and the holders that have any.
  std::vector<std::deque<BlockChanges>> outboxes_;
  std::vector<uint32_t> pending_holders_;
  FleetStep step_;
};

}  // namespace reprise
