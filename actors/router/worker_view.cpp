#include "actors/router/worker_view.hpp"

#include <algorithm>

namespace reprise {

bool WorkerView::apply(uint64_t number, bool is_snapshot, const BlockChanges& changes) {
  if (is_snapshot) {
    blocks_.clear();
  } else if (!last_event_) {
    return true;  // A snapshot has been asked for.
  } else if (number != *last_event_ + 1) {
    last_event_.reset();
    return false;
  }
  last_event_ = number;
  for (const BlockKey& key : changes.removed) blocks_.erase(key);
  for (const BlockKey& key : changes.stored) {
    blocks_.insert(key);
    promised_.erase(key);
  }
  return true;
}

void WorkerView::report(const Load& load, std::span<const AttemptId> received) {
  load_ = load;
  for (const AttemptId& id : received) unreported_.erase(id);
  // With no prompt left to compute, what is still promised was cancelled.
  if (unreported_.empty() && load.prefill_tokens == 0 && !promised_.empty()) promised_.clear();
}

void WorkerView::dispatched(const RouteRequest& request, uint32_t cached_tokens) {
  unreported_[request.id] = request.tokens - cached_tokens;
  if (promised_.size() > load_.pages) promised_.clear();  // More than it can hold: many were cancelled.
  for (const BlockKey& key : request.keys) {
    if (!blocks_.contains(key)) promised_.insert(key);
  }
}

Candidate WorkerView::appraise(const RouteRequest& request) const {
  const auto first_missing = std::ranges::find_if(
      request.keys, [&](const BlockKey& key) { return !blocks_.contains(key) && !promised_.contains(key); });
  const auto blocks = static_cast<uint32_t>(first_missing - request.keys.begin());
  const uint32_t cached_tokens =
      std::min(blocks, (request.tokens - 1) / load_.block_tokens) * load_.block_tokens;
  const Load load = expected_load();
  return {name_, load, cached_tokens, has_room(load, pages_for(request.tokens - cached_tokens))};
}

Load WorkerView::expected_load() const {
  Load load = load_;
  for (const auto& [id, tokens] : unreported_) {
    load.sequences += 1;
    load.claimed_pages += pages_for(tokens);
    load.prefill_tokens += tokens;
  }
  return load;
}

uint32_t WorkerView::pages_for(uint32_t tokens) const {
  return (tokens + load_.block_tokens - 1) / load_.block_tokens;
}

bool WorkerView::has_room(const Load& load, uint32_t new_pages) {
  if (load.sequences >= load.max_sequences) return false;
  return load.sequences == 0 || load.claimed_pages + new_pages <= load.pages;
}

}  // namespace reprise
