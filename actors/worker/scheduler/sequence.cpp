#include "actors/worker/scheduler/sequence.hpp"

#include <fmt/format.h>

#include <algorithm>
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

}  // namespace

uint32_t longest_sequence(const EngineInfo& engine) {
  return std::min(engine.context_tokens, engine.pages * engine.block_tokens);
}

Sequence::Sequence(Job job, const EngineInfo& engine, GrammarMatcherCache& matchers, uint32_t draft_tokens)
    : job_(std::move(job)),
      flow_(job_.flow),
      sampling_(std::make_shared<const Sampling>(job_.sampling)),
      block_tokens_(engine.block_tokens),
      longest_(longest_sequence(engine)),
      max_rounds_(engine.step_rounds),
      draft_tokens_(draft_tokens) {
  check_job(job_, engine);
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
  const uint32_t ahead = std::max(max_rounds_ - 1, draft_tokens_);
  return (std::min(length() + ahead, max_length()) + block_tokens_ - 1) / block_tokens_;
}

std::span<const BlockKey> Sequence::reusable_keys() const {
  return std::span(job_.keys).first(job_.is_prefetch ? blocks() : (length() - 1) / block_tokens_);
}

void Sequence::admit(BlockPool& pool) {
  table_.emplace(pool, reusable_keys());
  if (!was_preempted_)
    cached_tokens_[Tier::device] = static_cast<uint32_t>(table_->non_empty()) * block_tokens_;
  skip_full_blocks();
}

UsedBlocks Sequence::release_pages(BlockPool& pool, WallTime now) {
  std::vector<BlockLabel> held;
  for (uint32_t block = 0; block < table_->size(); ++block) {
    if (table_->fill(block) == PageTable::Fill::full) held.push_back({job_.keys[block], block});
  }
  table_->release(pool, claim(now));
  table_.reset();
  computed_ = scheduled_tokens_ = 0;
  was_preempted_ = true;
  new_blocks_.clear();
  return {flow_, claim(now), std::move(held)};
}

bool Sequence::will_provide(size_t index, const BlockKey& key) const {
  return !stalled() && index < job_.keys.size() && job_.keys[index] == key &&
         table_->fill(index) != PageTable::Fill::full;
}

void Sequence::arrived(size_t block, std::optional<Tier> from) {
  table_->set_fill(block, PageTable::Fill::full);
  if (from && !was_preempted_) cached_tokens_[*from] += block_tokens_;
  skip_full_blocks();
}

void Sequence::skip_full_blocks() {
  while (table_->fill(computed_ / block_tokens_) == PageTable::Fill::full) computed_ += block_tokens_;
}

uint32_t Sequence::pending_tokens() const {
  if (job_.is_prefetch) return 0;
  return length() - static_cast<uint32_t>(table_->non_empty()) * block_tokens_ - computed_ % block_tokens_;
}

uint32_t Sequence::ready_tokens(uint32_t max_count) const {
  if (job_.is_prefetch || stalled() || missing_pages() > 0) return 0;
  const uint32_t limit = std::min(length(), computed_ + max_count);
  uint32_t end = computed_;
  while (end < limit && table_->fill(end / block_tokens_) == PageTable::Fill::empty) {
    end = (end / block_tokens_ + 1) * block_tokens_;
  }
  return std::min(end, limit) - computed_;
}

uint32_t Sequence::ready_rounds() const {
  if (!is_decoding() || matcher_ || !draft_.empty() || sampling_->needs_history()) return 1;
  return std::min({max_rounds_, max_length() - length(), std::max(job_.credit_tokens - generated() - 1, 1U)});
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
  if (slice.samples == 0) return slice;

  slice.samples += static_cast<uint32_t>(draft_.size());
  slice.tokens.insert(slice.tokens.end(), draft_.begin(), draft_.end());
  if (sampling_->needs_history()) {
    slice.history = job_.tokens;
    slice.history.insert(slice.history.end(), draft_.begin(), draft_.end());
  }
  if (matcher_) {
    slice.token_masks = matcher_->mask();
    slice.token_masks.insert(slice.token_masks.end(), draft_masks_.begin(), draft_masks_.end());
    draft_masks_.clear();
  }
  return slice;
}

void Sequence::advance(BlockPool& pool, WallTime now) {
  for (uint32_t block = computed_ / block_tokens_; block < scheduled_tokens_ / block_tokens_; ++block) {
    table_->cache_block(pool, new_blocks_.emplace_back(job_.keys[block], block), claim(now));
  }
  computed_ = scheduled_tokens_;
  skip_full_blocks();
}

std::optional<UsedBlocks> Sequence::take_new_blocks(size_t min_count, WallTime now) {
  if (new_blocks_.size() < min_count) return std::nullopt;
  return UsedBlocks{flow_, claim(now), std::exchange(new_blocks_, {})};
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
  return progress;
}

}  // namespace reprise
