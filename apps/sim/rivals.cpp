#include "apps/sim/rivals.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <ranges>
#include <unordered_map>

#include "schema/error.hpp"

namespace reprise::sim {
namespace {

using Workers = std::span<const RivalWorker>;

std::vector<double> for_each_worker(Workers workers, auto cost) {
  std::vector<double> costs(workers.size());
  for (size_t index = 0; index < workers.size(); ++index) costs[index] = cost(workers[index], index);
  return costs;
}

/// An approximate prefix index of one worker: the blocks sent to it, in LRU order. It sees no evictions.
class SentPrefixes {
 public:
  size_t matched_blocks(std::span<const BlockKey> keys) const {
    return std::ranges::partition_point(keys, [&](const BlockKey& key) { return positions_.contains(key); }) -
           keys.begin();
  }

  void add(std::span<const BlockKey> keys) {
    for (const BlockKey& key : keys.subspan(matched_blocks(keys))) positions_[key];
  }

  /// Evicts beyond `max_blocks`, the end of a prefix before its start.
  void add_within(std::span<const BlockKey> keys, size_t max_blocks) {
    for (const BlockKey& key : keys | std::views::reverse) {
      const auto [position, is_new] = positions_.try_emplace(key);
      if (!is_new) order_.erase(position->second);
      position->second = order_.insert(order_.end(), key);
    }
    for (; order_.size() > max_blocks; order_.pop_front()) positions_.erase(order_.front());
  }

 private:
  std::list<BlockKey> order_;
  std::unordered_map<BlockKey, std::list<BlockKey>::iterator> positions_;
};

class RoundRobin : public Rival {
  std::vector<double> costs(const RivalCall& /*call*/, Workers workers) override {
    const size_t next = turn_++ % workers.size();
    return for_each_worker(workers, [&](const RivalWorker&, size_t index) { return index == next ? 0 : 1; });
  }

  size_t turn_ = 0;
};

class RandomChoice : public Rival {
  std::vector<double> costs(const RivalCall& /*call*/, Workers workers) override {
    return std::vector<double>(workers.size());
  }
};

/// Session affinity: a session and its sub-agents stay on one worker. It starts on the one with the fewest
/// calls, which balances better than a hash.
class SessionAffinity : public Rival {
  std::vector<double> costs(const RivalCall& call, Workers workers) override {
    const auto pinned = worker_by_flow_.find(call.flow);
    return for_each_worker(workers, [&](const RivalWorker& worker, size_t index) {
      return pinned == worker_by_flow_.end() ? worker.calls : static_cast<uint32_t>(index != pinned->second);
    });
  }

  void on_sent(const RivalCall& call, size_t worker) override { worker_by_flow_[call.flow] = worker; }

  std::unordered_map<uint64_t, size_t> worker_by_flow_;
};

/// SGLang's `cache_aware`, with its default thresholds. Ties go to the least loaded worker.
class Sglang : public Rival {
  std::vector<double> costs(const RivalCall& call, Workers workers) override {
    const auto [min_calls, max_calls] =
        std::ranges::minmax(workers | std::views::transform(&RivalWorker::calls));
    const bool is_unbalanced = max_calls - min_calls > 64 && max_calls > 1.5 * min_calls;
    const std::vector<double> matches = for_each_worker(workers, [&](const RivalWorker&, size_t index) {
      return static_cast<double>(sent_[index].matched_blocks(call.keys)) * call.block_tokens;
    });
    const double longest = std::ranges::max(matches);
    const bool follows_cache = !is_unbalanced && longest > 0.3 * call.tokens;
    return for_each_worker(workers, [&](const RivalWorker& worker, size_t index) {
      return worker.calls + (follows_cache && matches[index] < longest ? max_calls + 1 : 0);
    });
  }

  void on_sent(const RivalCall& call, size_t worker) override { sent_[worker].add(call.keys); }

  std::map<size_t, SentPrefixes> sent_;
};

class Dynamo : public Rival {
  std::vector<double> costs(const RivalCall& call, Workers workers) override {
    return for_each_worker(workers, [&](const RivalWorker& worker, size_t) {
      const double credit = worker.cached[Tier::device] + 0.75 * worker.cached[Tier::host];
      return std::max(static_cast<double>(worker.unprefilled_tokens + call.tokens) - credit, 0.0) +
             static_cast<double>(worker.prompt_tokens);
    });
  }
};

/// llm-d's scores, negated.
std::vector<double> llm_d_costs(Workers workers, double match_weight, double load_weight,
                                auto matched_share) {
  const auto [shortest, longest] =
      std::ranges::minmax(workers | std::views::transform(&RivalWorker::scraped_queue));
  return for_each_worker(workers, [&](const RivalWorker& worker, size_t index) {
    const double queue =
        longest == shortest ? 1 : 1.0 * (longest - worker.scraped_queue) / (longest - shortest);
    return -(match_weight * matched_share(worker, index) + load_weight * (queue + 1 - worker.scraped_kv_use));
  });
}

class PreciseLlmD : public Rival {
  std::vector<double> costs(const RivalCall& call, Workers workers) override {
    return llm_d_costs(workers, 3, 2, [&](const RivalWorker& worker, size_t) {
      return (worker.cached[Tier::device] + 0.8 * worker.cached[Tier::host]) / call.tokens;
    });
  }
};

/// llm-d's approximate prefix scorer, as in its published comparison: it matches 256 blocks of 64 characters,
/// and keeps 31,250 for each worker.
class ApproximateLlmD : public Rival {
  static constexpr size_t llm_d_block_tokens = 16;

  static std::span<const BlockKey> head_of(const RivalCall& call) {
    return call.keys.first(std::min(call.keys.size(), 256 * llm_d_block_tokens / call.block_tokens));
  }

  std::vector<double> costs(const RivalCall& call, Workers workers) override {
    const std::span<const BlockKey> head = head_of(call);
    return llm_d_costs(workers, 1, 1, [&](const RivalWorker&, size_t index) {
      return static_cast<double>(sent_[index].matched_blocks(head)) /
             std::max(static_cast<double>(head.size()), 1.0);
    });
  }

  void on_sent(const RivalCall& call, size_t worker) override {
    sent_[worker].add_within(head_of(call), 31'250 * llm_d_block_tokens / call.block_tokens);
  }

  std::map<size_t, SentPrefixes> sent_;
};

class Lmetric : public Rival {
  std::vector<double> costs(const RivalCall& call, Workers workers) override {
    return for_each_worker(workers, [&](const RivalWorker& worker, size_t) {
      const uint32_t uncached = call.tokens - worker.cached[Tier::device] - worker.cached[Tier::host];
      return static_cast<double>(worker.queued_tokens + uncached) * (worker.calls + 1);
    });
  }
};

}  // namespace

std::unique_ptr<Rival> make_rival(std::string_view name) {
  if (name == "round_robin") return std::make_unique<RoundRobin>();
  if (name == "random") return std::make_unique<RandomChoice>();
  if (name == "session") return std::make_unique<SessionAffinity>();
  if (name == "sglang") return std::make_unique<Sglang>();
  if (name == "dynamo") return std::make_unique<Dynamo>();
  if (name == "llm_d") return std::make_unique<PreciseLlmD>();
  if (name == "llm_d_approximate") return std::make_unique<ApproximateLlmD>();
  ensure(name == "lmetric", "a rival has one of the names");
  return std::make_unique<Lmetric>();
}

}  // namespace reprise::sim
