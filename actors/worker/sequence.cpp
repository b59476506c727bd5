#include "actors/worker/sequence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "schema/error.hpp"

namespace reprise {
namespace {

void check_job(const Job& job, const EngineInfo& engine) {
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

Sequence::Sequence(Job job, const EngineInfo& engine)
    : job_(std::move(job)),
      sampling_(std::make_shared<const Sampling>(job_.sampling)),
      block_tokens_(engine.block_tokens),
      longest_(longest_sequence(engine)) {
  check_job(job_, engine);
  extend_keys(job_.keys, job_.root, job_.tokens, block_tokens_);
}

void Sequence::blocks_arrived(size_t blocks) {
  awaits_blocks_ = false;
  peer_tokens_ = static_cast<uint32_t>(blocks) * block_tokens_;
}

std::span<const BlockKey> Sequence::reusable_keys() const {
  return std::span(job_.keys).first((length() - 1) / block_tokens_);
}

bool Sequence::will_compute(size_t index, const BlockKey& key) const {
  return !stalled() && index >= computed_ / block_tokens_ && index < job_.keys.size() &&
         job_.keys[index] == key;
}

size_t Sequence::missing_pages() const {
  return (length() + block_tokens_ - 1) / block_tokens_ - pages_.size();
}

void Sequence::move_in(BlockPool& pool, std::vector<Page> prefix) {
  pool.pin(prefix);
  pages_ = std::move(prefix);
  computed_ = static_cast<uint32_t>(pages_.size()) * block_tokens_;
  if (!cached_tokens_) cached_tokens_ = std::min(computed_, job_.prompt_tokens);
  grow(pool);
}

void Sequence::grow(BlockPool& pool) {
  while (missing_pages() > 0) pages_.push_back(pool.allocate());
}

void Sequence::move_out(BlockPool& pool) {
  pool.release(std::exchange(pages_, {}));
  computed_ = 0;
}

Slice Sequence::slice(uint32_t tokens) const {
  const uint32_t end = computed_ + tokens;
  Slice slice{.position = computed_,
              .tokens = {job_.tokens.begin() + computed_, job_.tokens.begin() + end},
              .pages = {pages_.begin(), pages_.begin() + (end + block_tokens_ - 1) / block_tokens_},
              .samples = end == length() ? 1U : 0U,
              .sampling = sampling_,
              .prompt_tokens = job_.prompt_tokens};
  if (slice.samples > 0 && sampling_->needs_history()) slice.history = job_.tokens;
  return slice;
}

void Sequence::advance(BlockPool& pool, uint32_t tokens) {
  const uint32_t first_block = computed_ / block_tokens_;
  computed_ += tokens;
  for (uint32_t block = first_block; block < computed_ / block_tokens_; ++block) {
    pages_[block] = pool.seal(pages_[block], job_.keys[block]);
  }
}

Progress Sequence::append(std::vector<SampledToken> sampled) {
  Progress progress{.id = job_.id, .position = generated(), .cached_tokens = cached_tokens_.value_or(0)};
  progress.peer_tokens = std::min(peer_tokens_, progress.cached_tokens);
  for (SampledToken& next : sampled) {
    job_.tokens.push_back(next.token);
    if (std::ranges::contains(job_.stop_tokens, next.token)) {
      progress.finish = Finish::stop;
    } else if (generated() == job_.max_tokens || length() == longest_) {
      progress.finish = Finish::length;
    }
    progress.tokens.push_back(std::move(next));
    if (progress.finish != Finish::none) break;
  }
  extend_keys(job_.keys, job_.root, job_.tokens, block_tokens_);
  return progress;
}

}  // namespace reprise
