#include "actors/router/index/holder_sets.hpp"

#include <algorithm>

namespace reprise {

SetId HolderSets::with(SetId from, BlockLocation holding) {
  scratch_ = at(from).holdings;
  const auto place = std::ranges::lower_bound(scratch_, holding);
  if (place != scratch_.end() && *place == holding) return from;
  scratch_.insert(place, holding);
  return intern_scratch();
}

SetId HolderSets::without(SetId from, BlockLocation holding) {
  scratch_ = at(from).holdings;
  return std::erase(scratch_, holding) == 0 ? from : intern_scratch();
}

SetId HolderSets::without(SetId from, HolderId holder) {
  scratch_ = at(from).holdings;
  const auto is_its = [holder](BlockLocation holding) { return holding.worker == holder; };
  return std::erase_if(scratch_, is_its) == 0 ? from : intern_scratch();
}

void HolderSets::move(size_t blocks, SetId from, SetId to) {
  if (to != SetId::nobody) at(to).blocks += blocks;
  if (from == SetId::nobody) return;
  at(from).blocks -= blocks;
  if (at(from).blocks == 0) forget(from);
}

bool HolderSets::is_in_any(HolderId holder) const {
  const size_t number = std::to_underlying(holder);
  return number < sets_by_holder_.size() && sets_by_holder_[number] > 0;
}

std::vector<uint8_t> HolderSets::which_have(HolderId holder) const {
  std::vector<uint8_t> answers(sets_.size());
  std::ranges::transform(sets_, answers.begin(), [holder](const Set& set) {
    return std::ranges::binary_search(set.holders, holder, {}, &BlockLocation::worker);
  });
  return answers;
}

size_t HolderSets::memory_bytes() const {
  size_t holdings = scratch_.capacity();
  for (const Set& set : sets_) holdings += 2 * set.holdings.capacity() + set.holders.capacity();
  return holdings * sizeof(BlockLocation) + sets_.capacity() * sizeof(Set) +
         unused_.capacity() * sizeof(uint32_t) + ids_.bucket_count() * sizeof(*ids_.begin()) +
         sets_by_holder_.capacity() * sizeof(uint32_t);
}

size_t HolderSets::Hash::operator()(const Holdings& holdings) const {
  size_t hash = 0;
  for (const auto [holder, tier] : holdings) {
    boost::hash_combine(hash, std::to_underlying(holder) * all_tiers.size() + std::to_underlying(tier));
  }
  return hash;
}

SetId HolderSets::intern_scratch() {
  if (scratch_.empty()) return SetId::nobody;
  if (const auto known = ids_.find(scratch_); known != ids_.end()) return known->second;

  if (unused_.empty()) {
    unused_.push_back(sets_.size());
    sets_.emplace_back();
  }
  const Tier nearest = std::ranges::min(scratch_, {}, &BlockLocation::tier).tier;
  const SetId id{unused_.back() << set_tier_bits | std::to_underlying(nearest)};
  unused_.pop_back();
  ids_.emplace(scratch_, id);

  Set& set = at(id);
  set.holdings = scratch_;
  set.holders = scratch_;
  const auto farther = std::ranges::unique(set.holders, {}, &BlockLocation::worker);
  set.holders.erase(farther.begin(), farther.end());

  const size_t highest = std::to_underlying(set.holders.back().worker);
  if (highest >= sets_by_holder_.size()) sets_by_holder_.resize(highest + 1);
  for (const BlockLocation& holding : set.holders) ++sets_by_holder_[std::to_underlying(holding.worker)];
  return id;
}

void HolderSets::forget(SetId id) {
  Set& set = at(id);
  for (const BlockLocation& holding : set.holders) --sets_by_holder_[std::to_underlying(holding.worker)];
  ids_.erase(set.holdings);
  set = {};
  unused_.push_back(number_of(id));
}

}  // namespace reprise
