#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "actors/worker/cache/fetch_slots.hpp"
#include "actors/worker/grammar/grammar_matcher.hpp"
#include "actors/worker/scheduler/checkpointer.hpp"
#include "actors/worker/scheduler/job_timer.hpp"
#include "actors/worker/speculative/drafter.hpp"
#include "gpu/engine.hpp"
#include "schema/job.hpp"

namespace reprise {

/// The most tokens that one sequence can have on this engine.
uint32_t longest_sequence(const EngineInfo& engine);
/// Whether so many blocks, which are not cached, are enough to send to a prefill worker.
bool is_worth_remote_prefill(size_t blocks, const EngineInfo& engine);

/// A job's state on a worker: its tokens so far and, while it is running, the pages that hold their KV.
class Sequence {
 public:
  /// Throws an `Error` if this engine cannot run the job. The engine outlives the sequence.
  Sequence(Job job, const EngineInfo& engine, GrammarMatcherCache& matchers, uint32_t draft_tokens);

  const Job& job() const { return job_; }
  /// The flow to schedule it in.
  const Flow& flow() const { return flow_; }
  bool is_interactive() const { return flow_.call_class == CallClass::interactive; }
  Claim claim(WallTime now) const;

  uint32_t length() const { return static_cast<uint32_t>(job_.tokens.size()); }
  uint32_t generated() const { return length() - job_.prompt_tokens; }
  /// The blocks that it needs, with room for the rounds or the draft tokens of one step.
  size_t blocks() const;
  /// The pages that it needs in all cache groups.
  size_t pages() const;
  /// The blocks that may come from the cache. The last token is never among them: its logits are needed.
  std::span<const BlockKey> reusable_keys() const;
  /// For a hybrid model: where it would start if it were admitted now.
  ResumePoint resume_point(const BlockPool& pool) const;
  /// It is to fetch nothing from peers or shards.
  void drop_sources() { job_.routing_hints.sources.clear(); }
  /// The prompt tokens that were cache hits when it was first admitted.
  const ByTier<uint32_t>& cached_tokens() const { return cached_tokens_; }
  JobTimer& timer() { return timer_; }

  /// Whether its client has fallen behind and it is out of credit, so that it must not generate.
  bool stalled() const { return !job_.is_prefetch && generated() >= job_.credit_tokens; }
  void credit(uint32_t tokens) { job_.credit_tokens = std::max(job_.credit_tokens, tokens); }

  bool is_running() const { return table_.has_value(); }
  void admit(BlockPool& pool);
  /// Gives up its pages, and says which blocks they held. Those stay cached, so resuming may be cheap.
  PageRelease release_pages(BlockPool& pool, WallTime now);
  uint32_t saved_checkpoints() const { return saved_checkpoints_; }

  // The rest is for a running sequence.

  size_t missing_pages() const;
  void grow(BlockPool& pool);
  /// Whether it is about to compute or fetch the block that stands at `index` under `key`.
  bool will_provide(size_t index, const BlockKey& key) const;
  /// For a hybrid model: the deepest checkpoint within `blocks` that it is about to fetch, or will save if it
  /// is told of a fork there. 0 if there is none.
  uint32_t coming_checkpoint(uint32_t blocks) const;
  void add_fork(uint32_t blocks);

  FetchSlots slots() { return {*table_, fillable_keys(), checkpointer_ ? &checkpointer_->pages() : nullptr}; }
  /// For a hybrid model, which cannot compute any block before the checkpoint that it starts from.
  const ResumePoint* start() const { return checkpointer_ ? &checkpointer_->start() : nullptr; }
  /// Nothing is going to fill a slot that it cannot start without, so it must be admitted anew.
  bool is_stranded() const;
  /// Keeps the next admission from counting on what has just failed.
  void give_up_start();
  /// The first block that it has not begun to compute. Later blocks may still be filled by a fetch.
  uint32_t first_unscheduled_block() const {
    return (std::max(scheduled_tokens_, computed_) + block_tokens_ - 1) / block_tokens_;
  }
  /// Marks a slot as full. With no tier it comes from remote prefill, and is not a cache hit.
  void arrived(uint32_t slot, std::optional<Tier> from);

  /// Every position before this one has its KV.
  uint32_t position() const { return computed_; }
  bool has_begun() const { return scheduled_tokens_ > 0; }
  bool is_decoding() const { return computed_ + 1 == length(); }
  /// The tokens that it expects to compute, and how many of them, up to `max_count`, can go in the next step.
  uint32_t pending_tokens() const;
  uint32_t ready_tokens(uint32_t max_count) const;

  /// How many rounds of decoding it can take in one step, without running out of credit.
  uint32_t ready_rounds() const;

  /// Draft tokens to follow the one that it is about to decode, within its credit.
  std::vector<Drafter::DraftToken> propose();
  /// Puts the draft in its next slice, up to the first token that would end the reply or break its grammar.
  /// Returns how many it took.
  uint32_t set_draft(std::span<const Drafter::DraftToken> draft);

  /// The work for its next `tokens`.
  Slice slice(uint32_t tokens);
  /// Records that the slice has run, and caches the blocks that it filled.
  void advance(BlockPool& pool, WallTime now);
  /// Appends the checkpoints that it has saved since the last call, and the blocks that it has computed once
  /// there are `min_count` of them.
  void take_new_blocks(size_t min_count, WallTime now, std::vector<UsedBlocks>& out);
  /// Appends a step's sampled tokens: one for each round, or one for each draft token and one more. Those
  /// after a rejected draft token are dropped.
  Progress append(std::vector<SampledToken> sampled, BlockPool& pool, WallTime now);

 private:
  using Fill = PageTable::Fill;

  /// The length at which its reply ends.
  uint32_t max_length() const;
  /// Whether its reply is still short of `Job::min_tokens`. Then it takes one round at a time, with masks.
  bool owes_tokens() const { return generated() < job_.min_tokens; }
  /// For its next samples, end to end.
  TokenMask min_tokens_masks(uint32_t samples) const;
  /// The blocks that its window and its state are to run through. A prefetch computes none.
  size_t blocks_to_compute() const { return job_.is_prefetch ? 0 : blocks(); }
  std::span<const BlockKey> fillable_keys() const {
    return checkpointer_ ? reusable_keys().first(start()->blocks) : reusable_keys();
  }
  Checkpointer::Context context(BlockPool& pool, WallTime now) const {
    return {pool, job_, flow_, claim(now), now};
  }
  /// Moves its position past what the cache has filled.
  void skip_full_blocks();
  void take_checkpoints(std::vector<UsedBlocks>& out);

  const EngineInfo& engine_;
  Job job_;
  Flow flow_;
  std::shared_ptr<const Sampling> sampling_;
  uint32_t block_tokens_;
  uint32_t longest_;
  uint32_t draft_tokens_;
  /// Only if the job has a grammar. Then it takes one round at a time.
  std::optional<GrammarMatcher> matcher_;
  Drafter drafter_;
  /// The draft tokens in its slice and, with a grammar, the masks for the tokens after them.
  Tokens draft_;
  TokenMask draft_masks_;
  std::optional<PageTable> table_;
  /// Only while a sequence of a hybrid model is running.
  std::optional<Checkpointer> checkpointer_;
  /// The slots that must yet be filled before such a sequence can start.
  size_t unfilled_slots_ = 0;
  /// The forks that it heard of while it waited.
  std::vector<uint32_t> early_forks_;
  uint32_t saved_checkpoints_ = 0;
  uint32_t computed_ = 0;
  /// The end of the latest slice.
  uint32_t scheduled_tokens_ = 0;
  std::vector<BlockLabel> new_blocks_;
  ByTier<uint32_t> cached_tokens_;
  bool was_preempted_ = false;
  bool has_finished_ = false;
  JobTimer timer_;
};

}  // namespace reprise
