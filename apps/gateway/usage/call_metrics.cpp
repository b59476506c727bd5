#include "apps/gateway/usage/call_metrics.hpp"

#include <prometheus/text_serializer.h>

#include <cmath>
#include <ranges>

#include "actors/tenants/tenant.hpp"
#include "apps/gateway/admin/metric_series.hpp"

namespace reprise {
namespace {

constexpr std::array<std::string_view, 3> outcome_names{"ok", "error", "cancelled"};
constexpr std::array<std::string_view, 4> decision_names{"warm_worker", "fetch", "compute", "prefill_worker"};

/// How the router meant most of the prompt to be had, as an index into those.
size_t decision_of(const Usage& usage) {
  const RouteReport& route = usage.route;
  if (!route.prefiller.empty()) return 3;
  const ByTier<uint32_t> cached =
      route.options.empty() ? usage.cached_by_tier : route.options.front().cached_tokens;
  const uint32_t own = cached[Tier::device] + cached[Tier::host];
  const uint32_t fetched = route.fetch ? cached.total() - own : 0;
  const uint32_t tokens = usage.footprint.tokens;
  const std::array parts{own, fetched, tokens - std::min(tokens, own + fetched)};
  return std::ranges::max_element(parts) - parts.begin();
}

/// One, two and a half, and five times each power of ten from the first on.
std::vector<double> decades(int first, int count) {
  std::vector<double> bounds;
  for (int power = first; power < first + count; ++power) {
    for (const double step : {1.0, 2.5, 5.0})
      bounds.push_back(power < 0 ? step / std::pow(10, -power) : step * std::pow(10, power));
  }
  return bounds;
}

}  // namespace

/// The series are looked up once, since that costs more than the rest of a short call's accounting. They
/// start at zero, so that a rate sees the first of anything.
struct CallMetrics::OfModel {
  using Counters = std::vector<prometheus::Counter*>;

  Counters by(const char* label, auto&& values, const char* name, const char* help) const {
    Counters counters;
    for (const std::string_view value : values)
      counters.push_back(&series.with(label, value).counter(name, help));
    return counters;
  }

  Counters by_reason(const char* name, const char* help) const {
    const auto name_of = [](size_t reason) { return to_string(static_cast<MissReason>(reason)); };
    return by("reason", std::views::iota(size_t{0}, Cost().misses.size()) | std::views::transform(name_of),
              name, help);
  }

  prometheus::Histogram& phase(const char* name) const {
    return series.with("phase", name)
        .histogram("reprise_first_token_phase_seconds", "The parts of the time to the first token.",
                   decades(-3, 6));
  }

  void add_usage(const CallReport& call) {
    const Usage& usage = call.usage;
    prompt_tokens.Increment(usage.prompt_tokens);
    cached_tokens.Increment(usage.cached_tokens);
    for (const Tier tier : all_tiers)
      reused_tokens[std::to_underlying(tier)]->Increment(usage.cached_by_tier[tier]);
    completion_tokens.Increment(usage.completion_tokens);
    tokenized_bytes.Increment(usage.tokenized_bytes);
    hashed_blocks.Increment(usage.hashed_blocks);
    if (usage.miss) {
      misses[std::to_underlying(usage.miss->reason)]->Increment();
      missed_tokens[std::to_underlying(usage.miss->reason)]->Increment(usage.miss->missed_tokens);
    }
    decisions[decision_of(usage)]->Increment();
    device_s[std::to_underlying(call.call_class)]->Increment(usage.device_s);
    first_token_s.Observe(call.first_token_s);
    queue_s.Observe(usage.timing.queue_s);
    fetch_s.Observe(usage.timing.fetch_s);
    prefill_s.Observe(usage.timing.prefill_s);
    if (const std::optional<double> gap = call.token_gap_s()) token_gap_s.Observe(*gap);
    call_s.Observe(call.seconds);
  }

  void add_task(const TaskMeter::Task& task) {
    task_s.Observe(Seconds(task.ended - task.began).count());
    task_device_s.Observe(task.cost.device_s);
    if (task.cost.money) task_money.Observe(*task.cost.money);
  }

  Series series;
  Counters calls = by("outcome", outcome_names, "reprise_calls_total", "Calls that have ended.");
  prometheus::Counter& prompt_tokens =
      series.counter("reprise_prompt_tokens_total", "Prompt tokens of finished calls.");
  prometheus::Counter& cached_tokens =
      series.counter("reprise_cached_tokens_total", "Prompt tokens that came from the cache.");
  Counters reused_tokens =
      by("tier", all_tiers | std::views::transform([](Tier tier) { return to_string(tier); }),
         "reprise_reused_tokens_total", "The same, by where they came from.");
  prometheus::Counter& completion_tokens =
      series.counter("reprise_completion_tokens_total", "Tokens in finished replies.");
  prometheus::Counter& tokenized_bytes =
      series.counter("reprise_tokenized_bytes_total", "Prompt text that sessions had to tokenize.");
  prometheus::Counter& hashed_blocks =
      series.counter("reprise_hashed_blocks_total", "Prompt blocks that sessions had to hash.");
  Counters misses = by_reason("reprise_misses_total", "Calls that reused less than an earlier one offered.");
  Counters missed_tokens = by_reason("reprise_missed_tokens_total", "What they were offered, and computed.");
  Counters decisions = by("decision", decision_names, "reprise_routing_decisions_total",
                          "How the router meant most of a prompt to be had.");
  Counters device_s = by("class", class_names, "reprise_device_seconds_total",
                         "Finished calls' shares of the devices' time.");
  prometheus::Histogram& first_token_s = series.histogram("reprise_time_to_first_token_seconds",
                                                          "From a call to its first text.", decades(-2, 5));
  prometheus::Histogram& queue_s = phase("queue");
  prometheus::Histogram& fetch_s = phase("fetch");
  prometheus::Histogram& prefill_s = phase("prefill");
  prometheus::Histogram& token_gap_s =
      series.histogram("reprise_time_between_tokens_seconds", "The mean gap in each reply.", decades(-3, 4));
  prometheus::Histogram& call_s =
      series.histogram("reprise_call_duration_seconds", "From a call to its end.", decades(-2, 5));
  prometheus::Histogram& task_s =
      series.histogram("reprise_task_duration_seconds",
                       "From a message to the reply that hands the turn back.", decades(-1, 5));
  prometheus::Histogram& task_device_s =
      series.histogram("reprise_task_device_seconds", "A task's share of the devices' time.", decades(-2, 6));
  prometheus::Histogram& task_money =
      series.histogram("reprise_task_cost", "A task's cost, where prices are set.", decades(-4, 6));
};

CallMetrics::CallMetrics() : registry_(std::make_unique<prometheus::Registry>()) {}
CallMetrics::~CallMetrics() = default;

CallMetrics::OfModel& CallMetrics::of(const std::string& model) {
  std::unique_ptr<OfModel>& series = models_[model];
  if (!series) series = std::make_unique<OfModel>(Series{*registry_, {{"model", model}}});
  return *series;
}

void CallMetrics::record(const CallReport& call, const Rates& rates) {
  if (call.status == CallStatus::running) return;
  OfModel& model = of(call.model);
  model.calls[std::to_underlying(call.status) - 1]->Increment();
  if (call.status != CallStatus::completed) return;
  model.add_usage(call);
  if (const auto task = tasks_.add(call, Cost(call.usage, rates))) of(task->model).add_task(*task);
}

void CallMetrics::sweep(Date now) {
  for (const TaskMeter::Task& task : tasks_.take_abandoned(now)) of(task.model).add_task(task);
}

std::string CallMetrics::render() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace reprise
