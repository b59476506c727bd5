#include "tools/bench/micro/router/fleet_history.hpp"

#include <algorithm>

#include "gpu/model/draw.hpp"

namespace reprise {
namespace {

constexpr uint32_t system_prompts = 4;
constexpr uint32_t system_prompt_blocks = 500;
constexpr uint32_t sessions_per_worker = 3;
constexpr size_t max_event_blocks = 128;

bool is_pooled(uint64_t chain) {
  return chain % 4 == 0;
}

}  // namespace

/// It scrambles in place of SHA-256.
BlockKey FleetHistory::Chain::key(uint32_t depth) const {
  const uint64_t low = scramble(((depth < shared ? system_prompt : id) << 32) + depth);
  return {low, scramble(low)};
}

FleetHistory::FleetHistory(const FleetShape& shape)
    : shape_(shape),
      random_(shape.seed),
      chains_(system_prompts),
      workers_(shape.workers),
      outboxes_(shape.workers + shape.shards) {
  for (uint32_t worker = 0; worker < shape.workers; ++worker) {
    for (uint64_t prompt = 0; prompt < system_prompts; ++prompt) {
      publish(worker, Tier::device, Change::store, {.id = prompt}, 0, system_prompt_blocks);
    }
    for (uint32_t count = 0; count < sessions_per_worker; ++count) sessions_.push_back({new_chain(), worker});
  }
}

const FleetStep& FleetHistory::next() {
  deliver_events();
  if (between(1, 100) == 1) {
    // A call under a salt of its own shares nothing.
    Session one_shot{{.id = chains_++}, between(0, shape_.workers - 1)};
    take_turn(one_shot);
    return step_;
  }
  Session& session = sessions_[between(0, sessions_.size() - 1)];
  if (between(1, 50) == 1) session.worker = between(0, shape_.workers - 1);
  take_turn(session);
  if (session.chain.end > shape_.prompt_blocks + shape_.prompt_blocks / 50) {
    retire(std::exchange(session.chain, new_chain()));
  }
  return step_;
}

bool FleetHistory::is_steady() const {
  return evicted_blocks_ >= uint64_t{shape_.workers} * (shape_.device_blocks + shape_.host_blocks);
}

uint32_t FleetHistory::between(uint32_t low, uint32_t high) {
  return low + random_() % (high - low + 1);
}

FleetHistory::Chain FleetHistory::new_chain() {
  return {chains_++, between(0, system_prompts - 1), system_prompt_blocks, system_prompt_blocks,
          system_prompt_blocks};
}

void FleetHistory::take_turn(Session& session) {
  Chain& chain = session.chain;
  const uint32_t known = chain.end;
  write_to_shards(chain);
  if (known == 0 || (known < shape_.prompt_blocks * 3 / 4 && between(1, 50) == 1)) {
    step_.cache_hit = known == 0 ? CacheHit::cold : CacheHit::mixed;
    chain.end = shape_.prompt_blocks;
  } else if (known == chain.shared) {
    step_.cache_hit = CacheHit::mixed;
    chain.end += between(1, shape_.prompt_blocks / 2);
  } else {
    step_.cache_hit = CacheHit::warm;
    chain.end += between(1, 200);
  }
  step_.session = chain.id;
  step_.prompt.resize(chain.end);
  for (uint32_t depth = 0; depth < chain.end; ++depth) step_.prompt[depth] = chain.key(depth);
  const uint32_t margin = shape_.prompt_blocks / 25;
  step_.is_full_length =
      chain.end + margin >= shape_.prompt_blocks && chain.end <= shape_.prompt_blocks + margin;

  const uint32_t reply_blocks = between(1, 60);
  serve(chain, session.worker, reply_blocks);
  chain.end += reply_blocks;
}

void FleetHistory::serve(const Chain& chain, uint32_t worker, uint32_t reply_blocks) {
  Worker& state = workers_[worker];
  uint32_t device_end = chain.shared;
  const auto old =
      std::ranges::find(state.cached_chains, chain.id, [](const CachedChain& it) { return it.chain.id; });
  if (old != state.cached_chains.end()) {
    device_end = old->device_end;
    publish(worker, Tier::device, Change::store, chain, device_end, old->chain.end);
    publish(worker, Tier::host, Change::remove, chain, device_end, old->chain.end);
    state.host_blocks -= old->chain.end - device_end;
    state.device_blocks += old->chain.end - device_end;
    device_end = old->chain.end;
    state.cached_chains.erase(old);
  }
  CachedChain cached{chain, chain.end + reply_blocks};
  cached.chain.end = cached.device_end;
  state.cached_chains.push_back(cached);
  state.device_blocks += cached.device_end - device_end;
  evict(worker);

  publish(worker, Tier::device, Change::store, chain, device_end, chain.end);
  for (uint32_t depth = chain.end; depth < cached.device_end; ++depth) {
    publish(worker, Tier::device, Change::store, chain, depth, depth + 1);
  }
}

void FleetHistory::evict(uint32_t worker) {
  Worker& state = workers_[worker];
  const auto excess = [](uint32_t blocks, uint32_t room) { return blocks - std::min(blocks, room); };
  for (auto& [chain, device_end] : state.cached_chains) {
    const uint32_t demoted =
        std::min(excess(state.device_blocks, shape_.device_blocks), device_end - chain.shared);
    publish(worker, Tier::host, Change::store, chain, device_end - demoted, device_end);
    publish(worker, Tier::device, Change::remove, chain, device_end - demoted, device_end);
    device_end -= demoted;
    state.device_blocks -= demoted;
    state.host_blocks += demoted;
  }
  for (auto& [chain, device_end] : state.cached_chains) {
    const uint32_t evicted = std::min(excess(state.host_blocks, shape_.host_blocks), chain.end - device_end);
    publish(worker, Tier::host, Change::remove, chain, chain.end - evicted, chain.end);
    chain.end -= evicted;
    state.host_blocks -= evicted;
    evicted_blocks_ += evicted;
  }
  std::erase_if(state.cached_chains, [](const CachedChain& it) { return it.chain.end == it.chain.shared; });
}

/// A shard can only be given what a worker has, so shards lag by a turn.
void FleetHistory::write_to_shards(Chain& chain) {
  if (!is_pooled(chain.id)) return;
  publish_on_shards(Tier::shard, Change::store, chain, std::exchange(chain.pooled_end, chain.end));
}

void FleetHistory::retire(Chain chain) {
  if (chain.pooled_end <= chain.shared) return;
  chain.end = chain.pooled_end;
  retired_in_memory_.push_back(chain);
  if (retired_in_memory_.size() > 4 * size_t{shape_.shards}) {
    const Chain& oldest = retired_on_disk_.emplace_back(retired_in_memory_.front());
    retired_in_memory_.pop_front();
    publish_on_shards(Tier::disk, Change::store, oldest, oldest.shared);
    publish_on_shards(Tier::shard, Change::remove, oldest, oldest.shared);
  }
  if (retired_on_disk_.size() > 16 * size_t{shape_.shards}) {
    publish_on_shards(Tier::disk, Change::remove, retired_on_disk_.front(), retired_on_disk_.front().shared);
    retired_on_disk_.pop_front();
  }
}

void FleetHistory::publish(uint32_t worker, Tier tier, Change change, const Chain& chain, uint32_t first,
                           uint32_t end) {
  std::vector<BlockKey> keys(end - first);
  for (uint32_t depth = first; depth < end; ++depth) keys[depth - first] = chain.key(depth);
  if (change == Change::remove) std::ranges::reverse(keys);
  enqueue(worker, tier, change, keys);
}

void FleetHistory::publish_on_shards(Tier tier, Change change, const Chain& chain, uint32_t first) {
  if (shape_.shards == 0) return;
  std::vector<std::vector<BlockKey>> keys(shape_.shards);
  for (uint32_t depth = first; depth < chain.end; ++depth) {
    const BlockKey key = chain.key(depth);
    keys[key.high % shape_.shards].push_back(key);
  }
  for (uint32_t shard = 0; shard < shape_.shards; ++shard)
    enqueue(shape_.workers + shard, tier, change, keys[shard]);
}

void FleetHistory::enqueue(uint32_t holder, Tier tier, Change change, std::span<const BlockKey> keys) {
  while (!keys.empty()) {
    const auto part = keys.first(std::min(keys.size(), max_event_blocks));
    keys = keys.subspan(part.size());
    if (outboxes_[holder].empty()) pending_holders_.push_back(holder);
    BlockChanges& changes = outboxes_[holder].emplace_back(BlockChanges{.tier = tier});
    (change == Change::store ? changes.stored : changes.removed).assign(part.begin(), part.end());
  }
}

/// Leaves an eighth of the workers in the middle of a turn.
void FleetHistory::deliver_events() {
  step_.events.clear();
  while (pending_holders_.size() > shape_.workers / 8) {
    uint32_t& holder = pending_holders_[between(0, pending_holders_.size() - 1)];
    std::deque<BlockChanges>& outbox = outboxes_[holder];
    step_.events.push_back({holder, std::move(outbox.front())});
    outbox.pop_front();
    if (!outbox.empty()) continue;
    holder = pending_holders_.back();
    pending_holders_.pop_back();
  }
}

}  // namespace reprise
