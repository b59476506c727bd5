#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "actors/worker/block_pool.hpp"
#include "gpu/engine.hpp"
#include "schema/job.hpp"

namespace reprise {

/// The most tokens that one sequence can have on this engine.
uint32_t longest_sequence(const EngineInfo& engine);

/// A job on a worker: its tokens so far and, while it is resident, the pages that hold their KV.
class Sequence {
 public:
  /// Throws an `Error` if this engine cannot run the job.
  Sequence(Job job, const EngineInfo& engine);

  const Job& job() const { return job_; }
  bool is_resident() const { return !pages_.empty(); }
  /// The tokens whose KV is still to be computed. One, while decoding.
  uint32_t pending_tokens() const { return length() - computed_; }
  /// Whether its reader has fallen behind, so that it must not generate.
  bool stalled() const { return generated() >= job_.credit_tokens; }
  void credit(uint32_t tokens) { job_.credit_tokens = std::max(job_.credit_tokens, tokens); }

  /// While its prefix is being fetched, it must not move in.
  bool awaits_blocks() const { return awaits_blocks_; }
  void await_blocks() { awaits_blocks_ = true; }
  void blocks_arrived(size_t blocks);

  /// The blocks that may come from the cache. The last token is never among them: its logits are needed.
  std::span<const BlockKey> reusable_keys() const;
  /// Whether this is about to compute the block that stands at `index` under `key`.
  bool will_compute(size_t index, const BlockKey& key) const;
  /// How many more pages its tokens need than it has.
  size_t missing_pages() const;

  /// Pins `prefix`, which the pool matched, and allocates pages for the rest.
  void move_in(BlockPool& pool, std::vector<Page> prefix);
  void grow(BlockPool& pool);
  /// Gives up its pages. The full ones stay cached, so moving in again may be cheap.
  void move_out(BlockPool& pool);

  /// The work for its next `tokens` pending tokens.
  Slice slice(uint32_t tokens) const;
  /// Records that a slice has run, and seals the blocks that it filled.
  void advance(BlockPool& pool, uint32_t tokens);
  Progress append(std::vector<SampledToken> sampled);

 private:
  uint32_t length() const { return static_cast<uint32_t>(job_.tokens.size()); }
  uint32_t generated() const { return length() - job_.prompt_tokens; }

  Job job_;
  std::shared_ptr<const Sampling> sampling_;
  uint32_t block_tokens_;
  uint32_t longest_;
  std::vector<Page> pages_;
  uint32_t computed_ = 0;
  /// The prompt tokens that were cached when it first moved in.
  std::optional<uint32_t> cached_tokens_;
  uint32_t peer_tokens_ = 0;
  bool awaits_blocks_ = false;
};

}  // namespace reprise
