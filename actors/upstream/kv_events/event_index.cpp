#include "actors/upstream/kv_events/event_index.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <tuple>
#include <utility>

#include "actors/upstream/tuning.hpp"
#include "schema/error.hpp"

namespace reprise {
namespace {

constexpr std::array all_media{Medium::gpu, Medium::memory, Medium::disk, Medium::other};

constexpr Tier tier_of_medium(Medium medium) {
  return medium == Medium::gpu ? Tier::device : Tier::host;
}

}  // namespace

bool EventIndex::Block::is_in(Tier tier) const {
  return std::ranges::any_of(all_media, [&](Medium medium) {
    return tier_of_medium(medium) == tier && copies[std::to_underlying(medium)] > 0;
  });
}

size_t EventIndex::Block::bytes() const {
  // A table that has just grown is half empty.
  const size_t keys = earlier_keys.size() + (ends_key ? 1 : 0);
  return 2 * (sizeof(EngineHash) + sizeof(Block) + keys * (sizeof(BlockKey) + sizeof(KeyEntry))) +
         earlier_keys.size() * sizeof(BlockKey) + link.tail.size() * sizeof(Token);
}

EventIndex::EventIndex(uint32_t block_tokens, size_t budget_bytes)
    : block_tokens_(block_tokens), budget_bytes_(budget_bytes) {
  ensure(block_tokens > 0, "a block has tokens");
}

EventIndex::Outcome EventIndex::apply(const KvEvent& event) {
  if (event.kind == KvEvent::Kind::cleared) {
    clear();
  } else if (follows(event)) {
    if (event.kind == KvEvent::Kind::stored) return store(event);
    for (const EngineHash hash : event.hashes) remove(hash, event.medium);
  }
  return Outcome::applied;
}

void EventIndex::clear() {
  for (const Tier tier : {Tier::device, Tier::host}) {
    for (const BlockKey& key : keys(tier)) changes_[tier].note(key, false);
  }
  blocks_ = decltype(blocks_)();
  keys_held_ = decltype(keys_held_)();
  recently_removed_.clear();
  used_bytes_ = 0;
  fit_ = Fit::none;
}

std::vector<BlockKey> EventIndex::keys(Tier tier) const {
  if (tier != Tier::device && tier != Tier::host) return {};
  std::vector<std::pair<uint64_t, BlockKey>> arrivals;
  for (const auto& [key, held] : keys_held_) {
    if (held.blocks[std::to_underlying(tier)] > 0) arrivals.emplace_back(held.arrived_at, key);
  }
  std::ranges::sort(arrivals);
  return arrivals | std::views::values | std::ranges::to<std::vector>();
}

size_t EventIndex::match(std::span<const BlockKey> keys) const {
  const auto missing =
      std::ranges::find_if(keys, [&](const BlockKey& key) { return !keys_held_.contains(key); });
  return static_cast<size_t>(missing - keys.begin());
}

bool EventIndex::follows(const KvEvent& event) {
  const Fit fit = event.is_windowed ? Fit::windowed : Fit::whole;
  if (!event.tokens.empty() && fit > fit_) {
    clear();
    fit_ = fit;
    group_ = event.group.value_or(0);
    engine_block_tokens_ = event.block_tokens;
  }
  return fit >= fit_ && event.group.value_or(group_) == group_;
}

EventIndex::Outcome EventIndex::store(const KvEvent& event) {
  const bool has_tokens = !event.tokens.empty();
  const bool is_whole = has_tokens && event.tokens.size() == event.hashes.size() * event.block_tokens;
  // Windowed layers skip blocks, and do not say which.
  if (has_tokens && !is_whole && !event.is_windowed) return Outcome::malformed;
  if (is_cache_hit_report(event)) return Outcome::applied;
  // The last block of a prompt may be announced before it is full.
  if (is_whole && event.medium == Medium::gpu)
    engine_block_tokens_ = std::max(engine_block_tokens_, event.block_tokens);

  std::optional<Link> link;
  if (!event.parent) {
    link = Link{.key = root_key(event.lora_name, event.cache_salt)};
  } else if (const auto parent = blocks_.find(*event.parent); parent != blocks_.end()) {
    link = parent->second.link;
  }
  Outcome outcome = Outcome::applied;
  for (size_t position = 0; position < event.hashes.size(); ++position) {
    const EngineHash hash = event.hashes[position];
    Block* block = nullptr;
    if (link && is_whole) {
      block = &admit(hash, describe(*link, event, position), event.medium);
    } else if (const auto known = blocks_.find(hash); known != blocks_.end()) {
      block = &known->second;
    } else {
      if (is_whole) outcome = Outcome::orphaned;
      continue;
    }
    const int copies = event.counts_copies ? block->copies[std::to_underlying(event.medium)] + 1 : 1;
    set_copies(*block, event.medium,
               static_cast<uint8_t>(std::min<int>(copies, std::numeric_limits<uint8_t>::max())));
    block->stored_at = ++clock_;
    link = block->link;
    if (used_bytes_ > budget_bytes_) shed();
  }
  return outcome;
}

/// Detects vLLM's report of a prefix cache hit, which a request can ask for. No removal event will match it.
bool EventIndex::is_cache_hit_report(const KvEvent& event) const {
  return event.counts_copies && event.medium == Medium::gpu && !event.parent &&
         std::ranges::all_of(event.hashes, [&](EngineHash hash) {
           const auto known = blocks_.find(hash);
           return known != blocks_.end() && known->second.is_in(Tier::device);
         });
}

EventIndex::Block EventIndex::describe(const Link& parent, const KvEvent& event, size_t position) const {
  if (parent.is_opaque || position >= event.first_opaque_block) return {.link = {.is_opaque = true}};
  std::span<const Token> tokens =
      std::span(event.tokens).subspan(position * event.block_tokens, event.block_tokens);
  Tokens joined;
  if (!parent.tail.empty()) {
    joined = parent.tail;
    joined.insert(joined.end(), tokens.begin(), tokens.end());
    tokens = joined;
  }
  std::vector<BlockKey> keys;
  extend_keys(keys, parent.key, tokens, block_tokens_);
  const std::span<const Token> tail = tokens.subspan(keys.size() * block_tokens_);
  Block block{.link = {.key = keys.empty() ? parent.key : keys.back(), .tail = {tail.begin(), tail.end()}},
              .ends_key = !keys.empty()};
  if (block.ends_key) block.earlier_keys.assign(keys.begin(), keys.end() - 1);
  return block;
}

EventIndex::Block& EventIndex::admit(EngineHash hash, Block&& block, Medium medium) {
  if (const auto known = blocks_.find(hash); known != blocks_.end()) {
    // Events of lower tiers omit the salt and the images, so only a GPU event replaces a known block.
    if (medium != Medium::gpu || known->second.link == block.link) return known->second;
    forget(hash);
  }
  used_bytes_ += block.bytes();
  return blocks_.emplace(hash, std::move(block)).first->second;
}

void EventIndex::remove(EngineHash hash, Medium medium) {
  const auto known = blocks_.find(hash);
  if (known == blocks_.end()) return;
  Block& block = known->second;
  const uint8_t copies = block.copies[std::to_underlying(medium)];
  if (copies == 0) return;
  set_copies(block, medium, copies - 1);
  if (block.is_held()) return;

  recently_removed_.push_back(hash);
  if (recently_removed_.size() <= tuning::event_index_removed_blocks) return;
  const auto oldest = blocks_.find(recently_removed_.front());
  if (oldest != blocks_.end() && !oldest->second.is_held()) forget(oldest->first);
  recently_removed_.pop_front();
}

void EventIndex::set_copies(Block& block, Medium medium, uint8_t copies) {
  const Tier tier = tier_of_medium(medium);
  const bool was_in = block.is_in(tier);
  block.copies[std::to_underlying(medium)] = copies;
  if (block.is_in(tier) == was_in) return;
  for (const BlockKey& key : block.earlier_keys) count_key(key, tier, !was_in);
  if (block.ends_key) count_key(block.link.key, tier, !was_in);
}

void EventIndex::count_key(const BlockKey& key, Tier tier, bool is_stored) {
  const auto [entry, is_new] = keys_held_.try_emplace(key);
  KeyEntry& held = entry->second;
  if (is_new) held.arrived_at = ++clock_;
  uint32_t& blocks = held.blocks[std::to_underlying(tier)];
  if (is_stored ? blocks++ == 0 : --blocks == 0) changes_[tier].note(key, is_stored);
  if (held.blocks == KeyEntry{}.blocks) keys_held_.erase(entry);
}

void EventIndex::forget(EngineHash hash) {
  const auto known = blocks_.find(hash);
  for (const Medium medium : all_media) set_copies(known->second, medium, 0);
  used_bytes_ -= known->second.bytes();
  blocks_.erase(known);
}

/// Some connectors announce blocks and never remove them. An eighth goes at a time, to pay for the sorting.
void EventIndex::shed() {
  std::vector<std::tuple<bool, bool, uint64_t, EngineHash>> eviction_order;
  eviction_order.reserve(blocks_.size());
  for (const auto& [hash, block] : blocks_)
    eviction_order.emplace_back(block.is_in(Tier::device), block.is_held(), block.stored_at, hash);
  std::ranges::sort(eviction_order);
  for (const auto& entry : eviction_order) {
    if (used_bytes_ <= budget_bytes_ - budget_bytes_ / 8) break;
    forget(std::get<3>(entry));
  }
}

}  // namespace reprise
