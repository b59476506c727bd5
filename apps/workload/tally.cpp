#include "apps/workload/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "schema/util/percentile.hpp"

namespace reprise::workload {
namespace {

/// Gaps are kept to half a percent.
constexpr double gap_steps_per_e = 200;

int step_of(Seconds gap) {
  constexpr double least_gap_s = 1e-6;
  return static_cast<int>(std::round(std::log(std::max(gap.count(), least_gap_s)) * gap_steps_per_e));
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
  for (const auto& [step, count] : gaps) {
    const double gap_s = std::exp(step / gap_steps_per_e);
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

size_t Tally::begin_task(CallClass call_class, Seconds now) {
  tasks_.push_back({call_class, now});
  return tasks_.size() - 1;
}

uint64_t Tally::begin_call(size_t task, uint32_t prompt_tokens, uint32_t ideal_tokens, Seconds now) {
  calls_.push_back({task, prompt_tokens, ideal_tokens, now});
  if (is_measured(now)) ++open_measured_calls_;
  return calls_.size() - 1;
}

void Tally::add_tokens(uint64_t id, uint32_t tokens, Seconds now) {
  CallRecord& call = calls_.at(id);
  if (!call.first_token) {
    call.first_token = now;
  } else if (tokens > 0 && is_measured(call.arrived)) {
    gaps_[tasks_[call.task].call_class][step_of((now - call.last_token) / tokens)] += tokens;
  }
  call.last_token = now;
}

void Tally::refuse_call(uint64_t id) {
  ++calls_.at(id).refusals;
  calls_.at(id).first_token.reset();
}

void Tally::end_call(uint64_t id, const Result<Served>& outcome, Seconds now) {
  constexpr size_t most_errors = 16;
  CallRecord& call = calls_.at(id);
  if (is_measured(call.arrived)) --open_measured_calls_;
  if (outcome) {
    call.first_token = call.first_token.value_or(now);
    call.ended = now;
    call.served = *outcome;
    return;
  }
  call.has_failed = tasks_[call.task].has_failed_call = true;
  if (errors_.size() < most_errors || errors_.contains(outcome.error().what()))
    ++errors_[outcome.error().what()];
}

Report Tally::report(Seconds now) const {
  Report report{.all = figures(std::nullopt, now), .errors = errors_};
  if (report.all.calls == 0) {
    throw Error::invalid(
        fmt::format("no call came between {:g} s and {:g} s; shorten --warm-up or lengthen --duration",
                    from_.count(), until_.count()));
  }
  for (const CallClass call_class : {CallClass::interactive, CallClass::agent, CallClass::batch}) {
    if (const Figures own = figures(call_class, now); own.calls > 0) report.by_class[call_class] = own;
  }
  return report;
}

Figures Tally::figures(std::optional<CallClass> only, Seconds now) const {
  Figures figures{.measured_s = (std::min(until_, now) - from_).count()};
  std::vector<double> ttft_s;
  for (const CallRecord& call : calls_) {
    if (only && tasks_[call.task].call_class != only) continue;
    if (call.ended && is_measured(*call.ended)) {
      figures.calls_per_s += 1 / figures.measured_s;
      figures.output_tokens_per_s += call.served.reply_tokens / figures.measured_s;
    }
    if (!is_measured(call.arrived)) continue;
    ++figures.calls;
    figures.refusals += call.refusals;
    figures.unanswered_calls += call.ended ? 0 : 1;
    ttft_s.push_back(((call.has_failed ? now : call.first_token.value_or(now)) - call.arrived).count());
    // A server may count a prompt otherwise than the workload does.
    const double prompt_tokens = call.ended ? call.served.prompt_tokens : call.prompt_tokens;
    figures.prompt_tokens += static_cast<uint64_t>(prompt_tokens);
    figures.ideal_tokens += std::llround(call.ideal_tokens * prompt_tokens / call.prompt_tokens);
    figures.cached_tokens += call.served.cached_tokens;
  }
  figures.ttft_s = percentiles_of(std::move(ttft_s));
  add_gaps(figures, only, now);
  add_tasks(figures, only, now);
  return figures;
}

void Tally::add_gaps(Figures& figures, std::optional<CallClass> only, Seconds now) const {
  std::map<int, uint64_t> gaps;
  for (const auto& [call_class, own] : gaps_) {
    for (const auto& [step, count] : own) gaps[step] += !only || call_class == only ? count : 0;
  }
  std::erase_if(gaps, [](const auto& entry) { return entry.second == 0; });
  // A reply that broke off or stalled is still waiting for its next token.
  for (const CallRecord& call : calls_) {
    if (only && tasks_[call.task].call_class != only) continue;
    if (call.first_token && !call.ended && is_measured(call.arrived)) ++gaps[step_of(now - call.last_token)];
  }
  figures.token_gap_s = percentiles_of(gaps);
  if (!gaps.empty()) figures.longest_token_gap_s = std::exp(gaps.rbegin()->first / gap_steps_per_e);
}

void Tally::add_tasks(Figures& figures, std::optional<CallClass> only, Seconds now) const {
  const auto is_wanted = [&](const Task& task) { return !only || task.call_class == only; };
  const Seconds cut = std::min(until_, now);
  std::vector<double> task_s;
  double finished = 0;
  for (const Task& task : tasks_ | std::views::filter(is_wanted)) {
    const bool is_finished = task.ended && !task.has_failed_call && is_measured(*task.ended);
    finished += is_finished ? 1 : 0;
    if (!is_measured(task.began)) continue;
    figures.unfinished_tasks += is_finished ? 0 : 1;
    task_s.push_back(((is_finished ? *task.ended : cut) - task.began).count());
  }
  figures.tasks = task_s.size();
  figures.task_s = percentiles_of(std::move(task_s));
  if (finished == 0) return;

  figures.tasks_per_s = finished / figures.measured_s;
  TaskCost& cost = figures.task_cost;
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
