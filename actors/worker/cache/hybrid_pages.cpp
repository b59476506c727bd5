#include "actors/worker/cache/hybrid_pages.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "actors/kv/checkpoint.hpp"

namespace reprise {
namespace {

void release_all(BlockPool& pool, auto& pages) {
  for (const Page page : pages) pool.release(page, {});
  pages.clear();
}

}  // namespace

uint32_t step_blocks(const EngineInfo& engine) {
  return step_blocks(std::max(engine.step_tokens, engine.step_rounds), engine.block_tokens);
}

HybridPages::HybridPages(BlockPool& pool, const EngineInfo& engine, std::span<const BlockKey> chain)
    : spec_(engine.cache),
      block_tokens_(engine.block_tokens),
      step_blocks_(step_blocks(engine)),
      checkpoint_labels_(checkpoint_pages(spec_, chain)),
      checkpoint_(pool, keys_of(checkpoint_labels_)),
      first_window_block_(spec_.first_window_block(static_cast<uint32_t>(chain.size()))) {}

void HybridPages::resume() {
  has_resumed_ = true;
  const std::vector<Page> pages = checkpoint_.first_pages(checkpoint_.size());
  const auto state = pages.end() - (pages.empty() ? 0 : spec_.state_pages);
  window_.insert(window_.begin(), pages.begin(), state);
  resumed_state_.assign(state, pages.end());
}

size_t HybridPages::missing_window_pages(size_t blocks) const {
  if (blocks == 0) return 0;
  const size_t window_blocks =
      std::min<size_t>(blocks - first_window_block_, spec_.window_blocks + step_blocks_);
  const size_t to_resume =
      has_resumed_ || checkpoint_.size() == 0 ? 0 : checkpoint_.size() - spec_.state_pages;
  return window_blocks * spec_.window_pages - to_resume - window_.size();
}

size_t HybridPages::missing_pages(size_t blocks) const {
  const size_t states = blocks == 0 ? 0 : 2 * size_t{spec_.state_pages} - state_.size() - snapshot_.size();
  return checkpoint_.missing_pages(checkpoint_.size()) + missing_window_pages(blocks) + states;
}

size_t HybridPages::pages(size_t blocks) const {
  const size_t resumed = has_resumed_ ? resumed_state_.size() : checkpoint_.size();
  const size_t states = blocks == 0 ? 0 : 2 * size_t{spec_.state_pages};
  return resumed + window_.size() + missing_window_pages(blocks) + states;
}

void HybridPages::grow(BlockPool& pool, size_t blocks) {
  checkpoint_.grow(pool, checkpoint_.size());
  if (blocks == 0) return;
  for (size_t left = missing_window_pages(blocks); left > 0; --left) window_.push_back(pool.allocate());
  while (state_.size() < spec_.state_pages) state_.push_back(pool.allocate());
  while (snapshot_.size() < spec_.state_pages) snapshot_.push_back(pool.allocate());
}

void HybridPages::add_to(Slice& slice, uint32_t snapshot_blocks) {
  const size_t window_pages = (slice.pages.size() - first_window_block_) * spec_.window_pages;
  slice.window = {first_window_block_,
                  window_ | std::views::take(window_pages) | std::ranges::to<std::vector>()};
  slice.state.output = state_;
  if (slice.position > 0) slice.state.input = resumed_state_.empty() ? state_ : resumed_state_;
  pending_snapshot_blocks_ = snapshot_.empty() ? 0 : snapshot_blocks;
  if (pending_snapshot_blocks_ == 0) return;
  slice.state.snapshot = snapshot_;
  slice.state.snapshot_position = snapshot_blocks * block_tokens_;
}

void HybridPages::advance(BlockPool& pool, uint32_t blocks) {
  release_all(pool, resumed_state_);
  if (pending_snapshot_blocks_ > 0 && pending_snapshot_blocks_ <= blocks)
    snapshot_blocks_ = std::exchange(pending_snapshot_blocks_, 0);
}

void HybridPages::slide_window(BlockPool& pool, uint32_t blocks) {
  for (; first_window_block_ < spec_.first_window_block(blocks); ++first_window_block_) {
    for (uint32_t nth = 0; nth < spec_.window_pages; ++nth) {
      pool.release(window_.front(), {});
      window_.pop_front();
    }
  }
}

bool HybridPages::holds_checkpoint(uint32_t blocks) const {
  const bool holds_state = blocks == snapshot_blocks_ && pending_snapshot_blocks_ == 0;
  return blocks > 0 && (spec_.state_pages == 0 || holds_state) &&
         (spec_.window_pages == 0 || spec_.first_window_block(blocks) >= first_window_block_);
}

void HybridPages::save(BlockPool& pool, std::span<const BlockKey> chain, const Claim& claim) {
  const std::vector<BlockLabel> labels = checkpoint_pages(spec_, chain);
  const size_t window_pages = labels.size() - spec_.state_pages;
  const size_t first_block = spec_.first_window_block(static_cast<uint32_t>(chain.size()));
  for (size_t index = 0; index < labels.size(); ++index) {
    const Page page = index < window_pages
                          ? window_[(first_block - first_window_block_) * spec_.window_pages + index]
                          : snapshot_[index - window_pages];
    // A window page may be in an earlier checkpoint too, and another sequence may have saved this one.
    if (pool.has_key(page) || !pool.cache_block(page, labels[index], claim))
      pool.renew(labels[index].key, claim);
  }
  release_all(pool, snapshot_);
  snapshot_blocks_ = 0;
}

void HybridPages::release(BlockPool& pool) {
  if (!has_resumed_) checkpoint_.release(pool, {});
  release_all(pool, window_);
  release_all(pool, resumed_state_);
  release_all(pool, state_);
  release_all(pool, snapshot_);
}

}  // namespace reprise
