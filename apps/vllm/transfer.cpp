#include "apps/vllm/transfer.hpp"

#include <algorithm>
#include <utility>

namespace reprise::connector {

void OutcomeQueue::add(const reprise_outcome& outcome) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(outcome);
}

size_t OutcomeQueue::take(std::span<reprise_outcome> into) {
  const std::scoped_lock lock(mutex_);
  const auto count = static_cast<ptrdiff_t>(std::min(into.size(), waiting_.size()));
  std::copy_n(waiting_.begin(), count, into.begin());
  waiting_.erase(waiting_.begin(), waiting_.begin() + count);
  return count;
}

Transfer::Transfer(TransferSpec requested, OutcomeQueue& outcomes)
    : spec(std::move(requested)),
      outcomes_(outcomes),
      useful_blocks_(spec.keys.size()),
      has_arrived_(spec.keys.size()) {}

Transfer::~Transfer() {
  const size_t leading = std::ranges::find(has_arrived_, false) - has_arrived_.begin();
  outcomes_.add({spec.ticket, static_cast<uint32_t>(spec.is_save ? stored_copies_ : leading)});
}

ShardRun Transfer::take_run(size_t max_blocks) {
  const auto earliest =
      std::ranges::min_element(queues_, {}, [](const auto& queue) { return *queue.second.begin(); });
  auto& [shard, blocks] = *earliest;
  ShardRun run{shard, {}};
  while (!blocks.empty() && run.blocks.size() < max_blocks)
    run.blocks.push_back(blocks.extract(blocks.begin()).value());
  if (blocks.empty()) queues_.erase(earliest);
  return run;
}

void Transfer::queue_fetch(uint32_t block, std::span<const Address> sources) {
  if (block >= useful_blocks_) return;
  for (const Address& shard : sources) {
    if (tried_.emplace(block, shard).second) return queue(shard, block);
  }
  useful_blocks_ = block;
  for (auto& [shard, blocks] : queues_) blocks.erase(blocks.lower_bound(block), blocks.end());
  std::erase_if(queues_, [](const auto& queue) { return queue.second.empty(); });
}

}  // namespace reprise::connector
