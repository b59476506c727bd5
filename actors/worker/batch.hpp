#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/worker/block_pool.hpp"
#include "actors/worker/sequence.hpp"
#include "schema/fair_queue.hpp"
#include "schema/recent_set.hpp"

namespace reprise {

/// Progress, and where it goes.
struct Delivery {
  Address session;
  Flow flow;
  Progress progress;
};

/// A worker's policy: which sequences hold pages, and what is in each step. A plan goes out and results come
/// in, in turn.
///
/// A step takes the next token of every decoding sequence, and shares what is left among the prompts by
/// flow. When the pool runs out, the youngest sequence is preempted and computed again later, so the oldest
/// always finishes.
class Batch {
 public:
  Batch(const EngineInfo& engine, uint32_t max_sequences);

  /// Throws an `Error` if the engine cannot run the job. Ignores one that was cancelled before it came.
  void add(Job job);
  /// Null if the job is not here.
  Sequence* find(const AttemptId& id);
  void cancel(const AttemptId& id);
  void cancel_session(const Address& session);

  /// Nothing if there is no work, or if the last step has not completed.
  std::optional<Step> plan();
  std::vector<Delivery> complete(StepResult result);

  Load load() const;
  BlockPool& pool() { return pool_; }

 private:
  struct Planned {
    Sequence* sequence = nullptr;
    uint32_t tokens = 0;
    bool is_prefill = false;
  };

  void grow_residents();
  void admit_waiting();
  /// Says whether the sequence has moved in.
  bool admit(Sequence& sequence, std::vector<Page> prefix);
  bool is_being_computed(size_t index, const BlockKey& key) const;
  /// The leading blocks of a waiting sequence that it will not have to compute.
  size_t blocks_at_hand(const Sequence& sequence) const;
  Sequence* stalled_resident() const;
  void preempt(Sequence& sequence);
  void unschedule(Sequence& sequence);
  void remove(Sequence& sequence);
  void measure(uint32_t prefill_tokens, Duration elapsed);

  EngineInfo engine_;
  BlockPool pool_;
  std::map<AttemptId, Sequence> sequences_;
  /// Every sequence is in one of these two. Residents are in the order in which they moved in.
  FairQueue<Sequence*> waiting_;
  std::vector<Sequence*> residents_;
  /// The residents that have more than one token pending.
  FairQueue<Sequence*> prefilling_;

  std::vector<Planned> in_flight_;
  /// Cancelled while in flight: their pages are the engine's until the step completes.
  std::vector<AttemptId> doomed_;
  RecentSet<AttemptId> early_cancels_{limits::remembered_cancels};
  /// The fields that `load` does not derive.
  Load totals_;
};

}  // namespace reprise
