#include "actors/worker/transfer/fetch_plan.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "actors/worker/tuning.hpp"

namespace reprise {

void FetchPlan::add_block(uint32_t block, std::vector<Source> sources, Seconds recompute) {
  if (wants_.contains(block)) return;
  remaining_ += recompute;
  try_next_source(block, wants_[block] = {std::move(sources), recompute});
}

bool FetchPlan::try_next_source(uint32_t block, PendingBlock& add_block) {
  if (add_block.tried == add_block.sources.size()) return false;
  needs_disk_ = needs_disk_ || add_block.sources[add_block.tried].tier == Tier::disk;
  queues_[add_block.sources[add_block.tried++]].blocks.push_back(block);
  ++add_block.unanswered;
  return true;
}

void FetchPlan::erase(std::map<uint32_t, PendingBlock>::iterator add_block) {
  remaining_ -= add_block->second.recompute;
  wants_.erase(add_block);
}

void FetchPlan::forget_before(uint32_t block) {
  while (!wants_.empty() && wants_.begin()->first < block) erase(wants_.begin());
}

std::vector<uint32_t> FetchPlan::wanted() const {
  return wants_ | std::views::keys | std::ranges::to<std::vector>();
}

std::optional<FetchPlan::Run> FetchPlan::next_run(const std::function<bool(const Source&)>& has_room) {
  for (auto& [source, queue] : queues_) {
    if (queue.runs_in_flight == tuning::runs_in_flight || !has_room(source)) continue;
    Run run{source};
    for (; !queue.blocks.empty() && run.blocks.size() < run_blocks_; queue.blocks.pop_front()) {
      if (wants_.contains(queue.blocks.front())) run.blocks.push_back(queue.blocks.front());
    }
    if (run.blocks.empty()) continue;
    ++queue.runs_in_flight;
    return run;
  }
  return std::nullopt;
}

void FetchPlan::put_back(const Run& run) {
  SourceQueue& queue = queues_.at(run.source);
  --queue.runs_in_flight;
  queue.blocks.insert(queue.blocks.begin(), run.blocks.begin(), run.blocks.end());
}

std::vector<uint32_t> FetchPlan::on_reply(const Run& run, std::span<const uint32_t> arrived, Time now) {
  --queues_.at(run.source).runs_in_flight;
  std::vector<uint32_t> lost;
  for (const uint32_t block : run.blocks) {
    const auto add_block = wants_.find(block);
    if (add_block == wants_.end()) continue;
    if (std::ranges::contains(arrived, block)) {
      saved_ += add_block->second.recompute;
      last_arrival_ = now;
      erase(add_block);
    } else if (--add_block->second.unanswered == 0 && !try_next_source(block, add_block->second)) {
      lost.push_back(block);
      erase(add_block);
    }
  }
  return lost;
}

Duration FetchPlan::busy_time(const Source& source, Time asked, Time now) {
  return now - std::max(asked, std::exchange(queues_.at(source).last_answer, now));
}

Time FetchPlan::deadline() const {
  const Seconds min_allowance = needs_disk_ ? tuning::min_disk_allowance : tuning::min_link_allowance;
  const Seconds allowance = std::clamp<Seconds>((saved_ + remaining_) * tuning::fetch_allowance_share,
                                                min_allowance, tuning::max_fetch_allowance);
  // Time that has been saved is not spent waiting for a source that has stalled.
  const auto due =
      std::min(started_ + allowance + saved_, last_arrival_ + std::max(allowance, remaining_ / 4));
  return std::chrono::ceil<Duration>(due);
}

bool FetchPlan::hedge(Time now) {
  bool any = false;
  for (auto& [block, add_block] : wants_) any = try_next_source(block, add_block) || any;
  started_ = last_arrival_ = now;
  saved_ = {};
  return any && !needs_disk_ && !std::exchange(has_hedged_, true);
}

}  // namespace reprise
