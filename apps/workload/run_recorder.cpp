#include "apps/workload/run_recorder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "schema/util/percentile.hpp"

namespace reprise::workload {
namespace {

/// Inter-token latencies go in logarithmic buckets that are half a percent wide.
constexpr double buckets_per_e = 200;

int bucket_of(Seconds gap) {
  constexpr double min_gap_s = 1e-6;
  return static_cast<int>(std::round(std::log(std::max(gap.count(), min_gap_s)) * buckets_per_e));
}

Percentiles percentiles_of(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  return {percentile(values, 0.5), percentile(values, 0.9), percentile(values, 0.99), mean};
}

Percentiles percentiles_of(const std::map<int, uint64_t>& gaps) {
  const double tokens = std::ranges::fold_left(gaps | std::views::values, 0.0, std::plus());
  Percentiles found;
  double before = 0;
  for (const auto& [bucket, count] : gaps) {
    const double gap_s = std::exp(bucket / buckets_per_e);
    if (before <= 0.5) found.p50 = gap_s;
    if (before <= 0.9) found.p90 = gap_s;
    if (before <= 0.99) found.p99 = gap_s;
    const double share = static_cast<double>(count) / tokens;
    found.mean += share * gap_s;
    before += share;
  }
  return found;
}

}  // namespace

size_t RunRecorder::begin_task(CallClass call_class, Seconds now) {
  tasks_.push_back({call_class, now});
  return tasks_.size() - 1;
}

uint64_t RunRecorder::begin_call(size_t task, uint32_t prompt_tokens, uint32_t ideal_tokens, Seconds now) {
  calls_.push_back({task, prompt_tokens, ideal_tokens, now});
  if (is_measured(now)) ++open_measured_calls_;
  return calls_.size() - 1;
}

void RunRecorder::add_tokens(uint64_t id, uint32_t tokens, Seconds now) {
  CallRecord& call = calls_.at(id);
  if (!call.first_token) {
    call.first_token = now;
  } else if (tokens > 0 && is_measured(call.arrived)) {
    gaps_[tasks_[call.task].call_class][bucket_of((now - call.last_token) / tokens)] += tokens;
  }
  call.last_token = now;
}

void RunRecorder::refuse_call(uint64_t id) {
  ++calls_.at(id).refusals;
  calls_.at(id).first_token.reset();
}

void RunRecorder::end_call(uint64_t id, const Result<TokenCounts>& outcome, Seconds now) {
  constexpr size_t max_errors = 16;
  CallRecord& call = calls_.at(id);
  if (is_measured(call.arrived)) --open_measured_calls_;
  if (outcome) {
    call.first_token = call.first_token.value_or(now);
    call.ended = now;
    call.served = *outcome;
    return;
  }
  call.has_failed = tasks_[call.task].has_failed_call = true;
  if (errors_.size() < max_errors || errors_.contains(outcome.error().what()))
    ++errors_[outcome.error().what()];
}

Report RunRecorder::report(Seconds now) const {
  Report report{.all = stats(std::nullopt, now), .errors = errors_};
  if (report.all.calls == 0) {
    throw Error::invalid(
        fmt::format("no call came between {:g} s and {:g} s; shorten --warm-up or lengthen --duration",
                    from_.count(), until_.count()));
  }
  for (const CallClass call_class : {CallClass::interactive, CallClass::agent, CallClass::batch}) {
    if (const Stats own = stats(call_class, now); own.calls > 0) report.by_class[call_class] = own;
  }
  return report;
}

Stats RunRecorder::stats(std::optional<CallClass> only, Seconds now) const {
  Stats stats{.measured_s = (std::min(until_, now) - from_).count()};
  std::vector<double> ttft_s;
  for (const CallRecord& call : calls_) {
    if (only && tasks_[call.task].call_class != only) continue;
    if (call.ended && is_measured(*call.ended)) {
      stats.calls_per_s += 1 / stats.measured_s;
      stats.output_tokens_per_s += call.served.reply_tokens / stats.measured_s;
    }
    if (!is_measured(call.arrived)) continue;
    ++stats.calls;
    stats.refusals += call.refusals;
    stats.unanswered_calls += call.ended ? 0 : 1;
    ttft_s.push_back(((call.has_failed ? now : call.first_token.value_or(now)) - call.arrived).count());
    // The server's token count for a prompt may differ from the workload's.
    const double prompt_tokens = call.ended ? call.served.prompt_tokens : call.prompt_tokens;
    stats.prompt_tokens += static_cast<uint64_t>(prompt_tokens);
    stats.ideal_tokens += std::llround(call.ideal_tokens * prompt_tokens / call.prompt_tokens);
    stats.cached_tokens += call.served.cached_tokens;
  }
  stats.ttft_s = percentiles_of(std::move(ttft_s));
  add_token_gaps(stats, only, now);
  add_tasks(stats, only, now);
  return stats;
}

void RunRecorder::add_token_gaps(Stats& stats, std::optional<CallClass> only, Seconds now) const {
  std::map<int, uint64_t> gaps;
  for (const auto& [call_class, own] : gaps_) {
    for (const auto& [bucket, count] : own) gaps[bucket] += !only || call_class == only ? count : 0;
  }
  std::erase_if(gaps, [](const auto& entry) { return entry.second == 0; });
  // A reply that broke off or stalled is still waiting for its next token.
  for (const CallRecord& call : calls_) {
    if (only && tasks_[call.task].call_class != only) continue;
    if (call.first_token && !call.ended && is_measured(call.arrived))
      ++gaps[bucket_of(now - call.last_token)];
  }
  stats.token_gap_s = percentiles_of(gaps);
  if (!gaps.empty()) stats.longest_token_gap_s = std::exp(gaps.rbegin()->first / buckets_per_e);
}

void RunRecorder::add_tasks(Stats& stats, std::optional<CallClass> only, Seconds now) const {
  const auto is_wanted = [&](const Task& task) { return !only || task.call_class == only; };
  const Seconds cut = std::min(until_, now);
  std::vector<double> task_s;
  double finished = 0;
  for (const Task& task : tasks_ | std::views::filter(is_wanted)) {
    const bool is_finished = task.ended && !task.has_failed_call && is_measured(*task.ended);
    finished += is_finished ? 1 : 0;
    if (!is_measured(task.began)) continue;
    stats.unfinished_tasks += is_finished ? 0 : 1;
    task_s.push_back(((is_finished ? *task.ended : cut) - task.began).count());
  }
  stats.tasks = task_s.size();
  stats.task_s = percentiles_of(std::move(task_s));
  if (finished == 0) return;

  stats.tasks_per_s = finished / stats.measured_s;
  TaskCost& cost = stats.task_cost;
  for (const CallRecord& call : calls_) {
    if (!call.ended || !is_measured(*call.ended) || !is_wanted(tasks_[call.task])) continue;
    cost.calls += 1 / finished;
    cost.computed_tokens +=
        (static_cast<double>(call.served.prompt_tokens) - call.served.cached_tokens) / finished;
    cost.cached_tokens += call.served.cached_tokens / finished;
    cost.output_tokens += call.served.reply_tokens / finished;
  }
}

}  // namespace reprise::workload
