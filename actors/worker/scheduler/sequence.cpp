#include "actors/worker/scheduler/sequence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

void check_job(const Job& job, const EngineInfo& engine) {
  if (job.is_prefetch) return;
  if (job.prompt_tokens == 0 || job.prompt_tokens > job.tokens.size() ||
      job.tokens.size() - job.prompt_tokens >= job.max_tokens ||
      job.keys.size() > job.tokens.size() / engine.block_tokens) {
    throw Error(Remedy::report_bug, "the job's lengths do not agree");
  }
  if (job.tokens.size() >= longest_sequence(engine)) {
    throw Error::context_overflow(job.tokens.size(), longest_sequence(engine));
  }
  check_limits(job.sampling);
  const auto check_token = [&](Token token, const char* param) {
    if (token < engine.vocabulary_size) return;
    throw Error::invalid(fmt::format("{} has the token id {}, but the model's vocabulary has {} tokens",
                                     param, token, engine.vocabulary_size),
                         param);
  };
  for (const Token token : job.tokens) check_token(token, "prompt");
  for (const LogitBias& bias : job.sampling.logit_bias) check_token(bias.token, "logit_bias");
}

TokenMask mask_of_every_token(uint32_t vocabulary_size) {
  TokenMask mask(mask_words(vocabulary_size), UINT64_MAX);
  mask.back() >>= 64 * mask.size() - vocabulary_size;
  return mask;
}

}  // namespace

uint32_t longest_sequence(const EngineInfo& engine) {
  const auto counts = std::views::iota(1U, engine.pages + 1);
  const auto fits = [&](uint32_t blocks) {
    return blocks + engine.cache.working_pages(blocks, step_blocks(engine)) <= engine.pages;
  };
  const auto blocks = static_cast<uint32_t>(std::ranges::partition_point(counts, fits) - counts.begin());
  return std::min(engine.context_tokens, blocks * engine.block_tokens);
}

bool is_worth_remote_prefill(size_t blocks, const EngineInfo& engine) {
  return 2 * blocks * engine.block_tokens >= engine.step_tokens;
}

Sequence::Sequence(Job job, const EngineInfo& engine, GrammarMatcherCache& matchers, uint32_t draft_tokens)
    : engine_(engine),
      job_(std::move(job)),
      flow_(job_.flow),
      sampling_(std::make_shared<const Sampling>(job_.sampling)),
      block_tokens_(engine.block_tokens),
      longest_(longest_sequence(engine)),
      draft_tokens_(draft_tokens) {
  check_job(job_, engine);
  // A slice takes one snapshot of a state, so it must not pass the ends of two blocks.
  if (engine.cache.state_pages > 0) draft_tokens_ = std::min(draft_tokens_, block_tokens_ - 1);
  if (job_.grammar) matcher_ = matchers.make(job_, longest_);
  flow_.call_class = job_.routing_hints.call_class.value_or(flow_.call_class);
  if (job_.routing_hints.ignores_retention) job_.retention = {};
  extend_keys(job_.keys, job_.root, job_.tokens, block_tokens_);
  if (job_.keys.size() > engine.pages) job_.keys.resize(engine.pages);
}

Claim Sequence::claim(WallTime now) const {
  const auto retention = std::min<std::chrono::seconds>(job_.retention, limits::longest_retention);
  return {flow_.tenant, flow_.weights.tenant, job_.quota.cache_share, now + retention};
}

uint32_t Sequence::max_length() const {
  return job_.prompt_tokens + std::min(job_.max_tokens, longest_ - job_.prompt_tokens);
}

size_t Sequence::blocks() const {
  if (job_.is_prefetch) return job_.keys.size();
  const uint32_t ahead = std::max(engine_.step_rounds - 1, draft_tokens_);
  return (std::min(length() + ahead, max_length()) + block_tokens_ - 1) / block_tokens_;
}

size_t Sequence::pages() const {
  if (checkpointer_) return blocks() + checkpointer_->pages().pages(blocks_to_compute());
  const auto count = static_cast<uint32_t>(blocks());
  return count + (job_.is_prefetch ? engine_.cache.checkpoint_pages(count)
                                   : engine_.cache.working_pages(count, step_blocks(engine_)));
}

std::span<const BlockKey> Sequence::reusable_keys() const {
  return std::span(job_.keys).first(job_.is_prefetch ? blocks() : (length() - 1) / block_tokens_);
}

ResumePoint Sequence::resume_point(const BlockPool& pool) const {
  const RoutingHints& hints = job_.routing_hints;
  const auto reusable = static_cast<uint32_t>(reusable_keys().size());
  ResumePoint point = ResumePoint::find(engine_.cache, reusable_keys(), pool, hints.sources);
  point.known_blocks = std::clamp(hints.known_blocks, point.known_blocks, reusable);
  if (!hints.remote_prefill || job_.is_prefetch) return point;

  // The prefill worker stops where the session's next call will resume, so that one checkpoint serves both.
  const std::vector<uint32_t>& wanted = job_.checkpoints.wanted;
  const uint32_t end = wanted.empty() ? reusable : std::min(std::ranges::max(wanted), reusable);
  if (end > point.blocks && is_worth_remote_prefill(end - point.blocks, engine_)) point.blocks = end;
  return point;
}

void Sequence::admit(BlockPool& pool) {
  if (engine_.cache.is_hybrid()) checkpointer_.emplace(pool, engine_, job_, resume_point(pool));
  const ResumePoint* from = start();
  table_.emplace(pool, fillable_keys());
  size_t hits = table_->non_empty();
  if (from != nullptr) {
    for (uint32_t block = from->cached_blocks; block < from->blocks; ++block)
      hits -= table_->fill(block) == Fill::full ? 1 : 0;
    unfilled_slots_ = slots().unfilled().size();
    for (const uint32_t blocks : std::exchange(early_forks_, {})) add_fork(blocks);
    if (!was_preempted_) timer_.note_known(from->known_blocks);
  }
  if (!was_preempted_) cached_tokens_ = {{static_cast<uint32_t>(hits) * block_tokens_}};
  skip_full_blocks();
}

PageRelease Sequence::release_pages(BlockPool& pool, WallTime now) {
  PageRelease release{job_.id, {{flow_, claim(now)}}};
  for (uint32_t block = 0; block < table_->size(); ++block) {
    if (table_->fill(block) == Fill::full) release.used.front().labels.push_back({job_.keys[block], block});
  }
  table_->release(pool, claim(now));
  table_.reset();
  if (checkpointer_) {
    if (!has_finished_ || job_.checkpoints.at_reply_end)
      checkpointer_->save_latest(context(pool, now), computed_);
    take_checkpoints(release.used);
    checkpointer_->release(context(pool, now), release);
    if (generated() > 0) checkpointer_->supersede(context(pool, now), release);
    checkpointer_.reset();
  }
  // One that never got to its checkpoint has had no hits yet.
  was_preempted_ = was_preempted_ || unfilled_slots_ == 0;
  unfilled_slots_ = computed_ = scheduled_tokens_ = 0;
  new_blocks_.clear();
  return release;
}

size_t Sequence::missing_pages() const {
  return table_->missing_pages(blocks()) +
         (checkpointer_ ? checkpointer_->pages().missing_pages(blocks_to_compute()) : 0);
}

void Sequence::grow(BlockPool& pool) {
  table_->grow(pool, blocks());
  if (checkpointer_) checkpointer_->pages().grow(pool, blocks_to_compute());
}

bool Sequence::will_provide(size_t index, const BlockKey& key) const {
  return !stalled() && index < job_.keys.size() && job_.keys[index] == key &&
         table_->fill(index) != Fill::full;
}

uint32_t Sequence::coming_checkpoint(uint32_t blocks) const {
  if (stalled()) return 0;
  if (job_.is_prefetch) return unfilled_slots_ > 0 && start()->blocks <= blocks ? start()->blocks : 0;
  return checkpointer_->coming_checkpoint(blocks, computed_, std::max(scheduled_tokens_, computed_));
}

void Sequence::add_fork(uint32_t blocks) {
  if (blocks > job_.keys.size()) return;
  if (checkpointer_) {
    checkpointer_->add_fork(blocks, std::max(scheduled_tokens_, computed_));
  } else {
    early_forks_.push_back(blocks);
  }
}

bool Sequence::is_stranded() const {
  if (unfilled_slots_ == 0 || job_.is_prefetch) return false;
  const PageTable& checkpoint = checkpointer_->pages().checkpoint();
  return table_->non_empty() < start()->blocks || checkpoint.non_empty() < checkpoint.size();
}

void Sequence::give_up_start() {
  if (start()->blocks > start()->cached_blocks) {
    job_.routing_hints.remote_prefill.reset();
    return;
  }
  const auto has_failed = [&](const BlockRange& range) { return range.checkpoint >= start()->blocks; };
  if (std::erase_if(job_.routing_hints.sources, has_failed) == 0) drop_sources();
}

void Sequence::arrived(uint32_t slot, std::optional<Tier> from) {
  slots().set_fill(slot, Fill::full);
  const bool is_hit = from && (start() == nullptr || slot < start()->cached_blocks);
  if (is_hit && !was_preempted_) cached_tokens_[*from] += block_tokens_;
  if (checkpointer_) --unfilled_slots_;
  skip_full_blocks();
}

void Sequence::skip_full_blocks() {
  if (!checkpointer_) {
    while (table_->fill(computed_ / block_tokens_) == Fill::full) computed_ += block_tokens_;
  } else if (unfilled_slots_ == 0 && !checkpointer_->pages().has_resumed()) {
    checkpointer_->pages().resume();
    computed_ = start()->blocks * block_tokens_;
  }
}

uint32_t Sequence::pending_tokens() const {
  if (job_.is_prefetch) return 0;
  if (checkpointer_) return length() - std::max(computed_, start()->blocks * block_tokens_);
  return length() - static_cast<uint32_t>(table_->non_empty()) * block_tokens_ - computed_ % block_tokens_;
}

uint32_t Sequence::ready_tokens(uint32_t max_count) const {
  if (job_.is_prefetch || stalled() || unfilled_slots_ > 0 || missing_pages() > 0) return 0;
  const uint32_t limit = std::min(length(), computed_ + max_count);
  if (checkpointer_) return std::min(limit, checkpointer_->max_slice_end(computed_)) - computed_;
  uint32_t end = computed_;
  while (end < limit && table_->fill(end / block_tokens_) == Fill::empty) {
    end = (end / block_tokens_ + 1) * block_tokens_;
  }
  return std::min(end, limit) - computed_;
}

uint32_t Sequence::ready_rounds() const {
  if (!is_decoding() || matcher_ || owes_tokens() || !draft_.empty() || sampling_->needs_history()) return 1;
  return std::min(
      {engine_.step_rounds, max_length() - length(), std::max(job_.credit_tokens - generated() - 1, 1U)});
}

std::vector<Drafter::DraftToken> Sequence::propose() {
  const uint32_t max_count =
      std::min({draft_tokens_, max_length() - length() - 1, job_.credit_tokens - generated() - 1});
  if (max_count == 0) return {};
  return drafter_.propose(job_.tokens, max_count);
}

uint32_t Sequence::set_draft(std::span<const Drafter::DraftToken> draft) {
  if (draft.empty()) return 0;
  std::optional<GrammarMatcher> ahead = matcher_;
  for (const auto [token, probability] : draft) {
    if (std::ranges::contains(job_.stop_tokens, token)) break;
    if (ahead) {
      if (!ahead->allows(token) || ahead->advance(token) != Finish::none) break;
      draft_masks_.insert(draft_masks_.end(), ahead->mask().begin(), ahead->mask().end());
    }
    draft_.push_back(token);
  }
  return static_cast<uint32_t>(draft_.size());
}

Slice Sequence::slice(uint32_t tokens) {
  scheduled_tokens_ = computed_ + tokens;
  Slice slice{.position = computed_,
              .tokens = {job_.tokens.begin() + computed_, job_.tokens.begin() + scheduled_tokens_},
              .pages = table_->first_pages(
                  is_decoding() ? blocks() : (scheduled_tokens_ + block_tokens_ - 1) / block_tokens_),
              .samples = scheduled_tokens_ == length() ? 1U : 0U,
              .sampling = sampling_,
              .prompt_tokens = job_.prompt_tokens};
  slice.samples += static_cast<uint32_t>(draft_.size());
  slice.tokens.insert(slice.tokens.end(), draft_.begin(), draft_.end());
  if (checkpointer_) {
    const uint32_t further = is_decoding() ? ready_rounds() - 1 + static_cast<uint32_t>(draft_.size()) : 0;
    checkpointer_->add_to(slice, scheduled_tokens_ + further);
  }
  if (slice.samples == 0) return slice;

  if (sampling_->needs_history()) {
    slice.history = job_.tokens;
    slice.history.insert(slice.history.end(), draft_.begin(), draft_.end());
  }
  if (matcher_) {
    slice.token_masks = matcher_->mask();
    slice.token_masks.insert(slice.token_masks.end(), draft_masks_.begin(), draft_masks_.end());
    draft_masks_.clear();
  } else if (owes_tokens()) {
    slice.token_masks = min_tokens_masks(slice.samples);
  }
  return slice;
}

TokenMask Sequence::min_tokens_masks(uint32_t samples) const {
  const TokenMask any = mask_of_every_token(engine_.vocabulary_size);
  TokenMask no_stop = any;
  forbid_stopping(no_stop, job_.stop_tokens);
  TokenMask masks;
  for (uint32_t sample = 0; sample < samples; ++sample) {
    const TokenMask& mask = generated() + sample < job_.min_tokens ? no_stop : any;
    masks.insert(masks.end(), mask.begin(), mask.end());
  }
  return masks;
}

void Sequence::advance(BlockPool& pool, WallTime now) {
  for (uint32_t block = computed_ / block_tokens_; block < scheduled_tokens_ / block_tokens_; ++block) {
    table_->cache_block(pool, new_blocks_.emplace_back(job_.keys[block], block), claim(now));
  }
  if (checkpointer_) checkpointer_->advance(context(pool, now), computed_, scheduled_tokens_);
  computed_ = scheduled_tokens_;
  skip_full_blocks();
}

void Sequence::take_new_blocks(size_t min_count, WallTime now, std::vector<UsedBlocks>& out) {
  if (new_blocks_.size() >= min_count) out.push_back({flow_, claim(now), std::exchange(new_blocks_, {})});
  if (checkpointer_) take_checkpoints(out);
}

void Sequence::take_checkpoints(std::vector<UsedBlocks>& out) {
  for (UsedBlocks& checkpoint : checkpointer_->take_saved()) {
    out.push_back(std::move(checkpoint));
    ++saved_checkpoints_;
  }
}

Progress Sequence::append(std::vector<SampledToken> sampled, BlockPool& pool, WallTime now) {
  Progress progress{.id = job_.id, .position = generated(), .cached_tokens = cached_tokens_};
  if (const Tokens draft = std::exchange(draft_, {}); !draft.empty()) {
    const auto last = std::ranges::mismatch(sampled, draft, {}, &SampledToken::token).in1;
    sampled.erase(last + 1, sampled.end());
  }
  for (SampledToken& next : sampled) {
    job_.tokens.push_back(next.token);
    if (std::ranges::contains(job_.stop_tokens, next.token)) {
      progress.finish = Finish::stop;
    } else if (matcher_) {
      progress.finish = matcher_->advance(next.token);
    } else if (length() == max_length()) {
      progress.finish = Finish::length;
    }
    progress.tokens.push_back(std::move(next));
    if (progress.finish != Finish::none) break;
  }
  extend_keys(job_.keys, job_.root, job_.tokens, block_tokens_);
  scheduled_tokens_ = length() - 1;
  advance(pool, now);
  has_finished_ = progress.finish != Finish::none;
  // After a stop token, the engine's later rounds have changed the state.
  if (checkpointer_ && progress.tokens.size() == sampled.size()) checkpointer_->pages().end_slice();
  return progress;
}

}  // namespace reprise
