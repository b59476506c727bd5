#include "actors/router/placement/worker_view.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

namespace reprise {
namespace {

constexpr size_t per_doubling = 8;

/// The depth in blocks of a sampled key: 1 to 16, and then eight for each doubling.
size_t sample_depth(size_t index) {
  const size_t number = index + 1;
  if (number < per_doubling) return number;
  return (per_doubling + number % per_doubling) << (number / per_doubling - 1);
}

/// The index of the deepest sampled key within `blocks`, which is at least 1.
size_t last_sample_within(size_t blocks) {
  const size_t doublings = std::bit_width(blocks / (2 * per_doubling));
  return doublings * per_doubling + (blocks >> doublings) - 1;
}

/// The prompt tokens that keep a worker busy until a router can send it more.
uint32_t target_prefill_tokens(const Load& load) {
  return 2 * load.step_tokens;
}

}  // namespace

bool WorkerView::report(const Load& load, std::span<const JobReport> jobs) {
  const Load before = std::exchange(expected_, reported_ = load);
  for (const JobReport& report : jobs) {
    const auto job = std::ranges::find(jobs_, report.id, &AssignedJob::id);
    if (job == jobs_.end()) continue;
    job->unreported.reset();
    if (report.stage != JobReport::Stage::received) job->prefill_tokens = 0;
    if (report.stage == JobReport::Stage::ended) jobs_.erase(job);
  }
  for (const AssignedJob& job : jobs_) add_unreported_load(job);

  const uint32_t target = target_prefill_tokens(load);
  const auto has_run_low = [&](uint32_t Load::* tokens) {
    return before.*tokens > target && expected_.*tokens <= target;
  };
  return !before.is_serving() || before.is_paused || expected_.max_sequences > before.max_sequences ||
         expected_.step_tokens > before.step_tokens || expected_.sequences < before.sequences ||
         expected_.claimed_pages < before.claimed_pages || has_run_low(&Load::prefill_tokens) ||
         has_run_low(&Load::interactive_prefill_tokens);
}

void WorkerView::add_job(const AttemptId& id, const JobResources& demand, const StepCost& cost) {
  AssignedJob job{id, usage_of(demand), demand.prefill_tokens};
  job.unreported = {pages_for(demand.tokens) - shared_pages(demand),
                    cost.prefill_s(demand.tokens - demand.prefill_tokens, demand.prefill_tokens),
                    cost.decode_s(demand.tokens)};
  for (size_t index = 0; sample_depth(index) <= demand.keys.size(); ++index)
    job.sampled_keys.push_back(demand.keys[sample_depth(index) - 1]);
  add_unreported_load(jobs_.emplace_back(std::move(job)));
}

void WorkerView::drop_job(const AttemptId& id) {
  std::erase_if(jobs_, [&](const AssignedJob& job) { return job.id == id; });
  expected_ = reported_;
  for (const AssignedJob& job : jobs_) add_unreported_load(job);
}

void WorkerView::add_unreported_load(const AssignedJob& job) {
  if (!job.unreported) return;
  const auto [pages, prefill_s, decode_s] = *job.unreported;
  const uint32_t prefill_tokens = job.prefill_tokens;
  expected_.sequences += 1;
  expected_.claimed_pages += pages;
  expected_.prefill_tokens += prefill_tokens;
  if (job.usage.flow.call_class == CallClass::interactive)
    expected_.interactive_prefill_tokens += prefill_tokens;
  expected_.prefill_s += prefill_s;
  expected_.decode_s += decode_s;
}

bool WorkerView::fits(const JobResources& demand) const {
  if (expected_.sequences == 0) return true;
  if (expected_.sequences >= expected_.max_sequences) return false;
  // The worker keeps a spare page for each sequence.
  const uint32_t wanted = expected_.claimed_pages + expected_.sequences + pages_for(demand.tokens);
  if (wanted <= expected_.pages) return true;
  const uint32_t excess = wanted - expected_.pages;
  return excess <= blocks_for(demand.device_tokens) && excess <= shared_pages(demand);
}

bool WorkerView::can_preempt(const JobResources& demand) const {
  if (!demand.within_fair_share) return false;
  // Preempted sequences wait on the worker, so their number is bounded.
  if (expected_.sequences >= 2 * expected_.max_sequences) return false;
  const auto usages = jobs_ | std::views::transform(&AssignedJob::usage) | std::ranges::to<std::vector>();
  return choose_preemption_victim(usage_of(demand), usages).has_value();
}

bool WorkerView::would_start(const JobResources& demand) const {
  if (expected_.is_paused) return false;
  const bool goes_first = demand.within_fair_share && demand.flow.call_class == CallClass::interactive;
  const uint32_t ahead = goes_first ? expected_.interactive_prefill_tokens : expected_.prefill_tokens;
  if (ahead <= target_prefill_tokens(expected_)) return true;
  if (!demand.within_fair_share) return false;
  // It would overtake the prompts that are much longer, so only the others are in its way.
  constexpr uint32_t much_longer = 4;
  constexpr size_t max_prompts = 8;
  uint32_t comparable = 0;
  size_t prompts = 0;
  bool has_own_prompt = false;
  for (const AssignedJob& job : jobs_) {
    if (job.prefill_tokens == 0) continue;
    ++prompts;
    has_own_prompt = has_own_prompt || job.usage.flow.tenant == demand.flow.tenant;
    const bool competes = !goes_first || job.usage.flow.call_class == CallClass::interactive;
    if (competes && job.prefill_tokens < much_longer * demand.prefill_tokens)
      comparable += job.prefill_tokens;
  }
  // Nor does a tenant wait for the whole of another's prompt.
  return comparable <= target_prefill_tokens(expected_) || (!has_own_prompt && prompts < max_prompts);
}

uint32_t WorkerView::sharers(const JobResources& demand) const {
  if (2 * demand.device_tokens < demand.tokens || demand.keys.empty()) return 0;
  const size_t index = last_sample_within((demand.keys.size() + 1) / 2);
  const BlockKey& sampled_key = demand.keys[sample_depth(index) - 1];
  return std::ranges::count_if(jobs_, [&](const AssignedJob& job) {
    return index < job.sampled_keys.size() && job.sampled_keys[index] == sampled_key;
  });
}

uint32_t WorkerView::blocks_for(uint32_t tokens) const {
  return (tokens + expected_.block_tokens - 1) / expected_.block_tokens;
}

uint32_t WorkerView::pages_for(uint32_t tokens) const {
  const uint32_t blocks = blocks_for(tokens);
  const uint32_t step = step_blocks(expected_.step_tokens, expected_.block_tokens);
  return blocks + static_cast<uint32_t>(expected_.cache.working_pages(blocks, step));
}

uint32_t WorkerView::shared_pages(const JobResources& demand) const {
  size_t shared = 0;  // A count of sampled keys.
  for (const AssignedJob& job : jobs_) {
    while (shared < job.sampled_keys.size() && sample_depth(shared) <= demand.keys.size() &&
           job.sampled_keys[shared] == demand.keys[sample_depth(shared) - 1])
      ++shared;
  }
  return shared == 0 ? 0 : static_cast<uint32_t>(sample_depth(shared - 1));
}

SequenceUsage WorkerView::usage_of(const JobResources& demand) const {
  const double pool_share = static_cast<double>(pages_for(demand.tokens)) / expected_.pages;
  return {demand.flow, std::max(1.0 / expected_.max_sequences, pool_share)};
}

}  // namespace reprise
