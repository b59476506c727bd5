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

/// Where the router planned to get most of the prompt's KV, as an index into `decision_names`.
size_t decision_of(const Usage& usage) {
  const RouteReport& route = usage.route;
  if (!route.prefiller.empty()) return 3;
  const ByTier<uint32_t> cached =
      route.options.empty() ? usage.cached_by_tier : route.options.front().cached_tokens;
  const uint32_t own = cached[Tier::device] + cached[Tier::host];
  const uint32_t fetched = route.fetch ? cached.total() - own : 0;
  const uint32_t tokens = usage.prompt_shape.tokens;
  const std::array parts{own, fetched, tokens - std::min(tokens, own + fetched)};
  return std::ranges::max_element(parts) - parts.begin();
}

/// Histogram bounds: 1, 2.5 and 5 times each of `count` powers of ten, from 10^`first`.
std::vector<double> log_buckets(int first, int count) {
  std::vector<double> bounds;
  for (int power = first; power < first + count; ++power) {
    for (const double step : {1.0, 2.5, 5.0})
      bounds.push_back(power < 0 ? step / std::pow(10, -power) : step * std::pow(10, power));
  }
  return bounds;
}

}  // namespace

/// One model's series. They are looked up once, since a lookup costs more than the rest of a short call's
/// accounting. They start at zero, so that `rate()` sees the first increment.
struct CallMetrics::ModelSeries {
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
        .histogram("reprise_first_token_phase_seconds", "TTFT, split into phases.", log_buckets(-3, 6));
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
    ttft_s.Observe(call.ttft_s);
    queue_s.Observe(usage.timing.queue_s);
    fetch_s.Observe(usage.timing.fetch_s);
    prefill_s.Observe(usage.timing.prefill_s);
    if (const std::optional<double> gap = call.inter_token_latency_s()) inter_token_latency_s.Observe(*gap);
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
         "reprise_reused_tokens_total", "Cached prompt tokens, by the tier that they came from.");
  prometheus::Counter& completion_tokens =
      series.counter("reprise_completion_tokens_total", "Tokens in finished replies.");
  prometheus::Counter& tokenized_bytes =
      series.counter("reprise_tokenized_bytes_total", "Prompt text that sessions had to tokenize.");
  prometheus::Counter& hashed_blocks =
      series.counter("reprise_hashed_blocks_total", "Prompt blocks that sessions had to hash.");
  Counters misses =
      by_reason("reprise_misses_total", "Calls that reused less of an earlier prompt than they could have.");
  Counters missed_tokens =
      by_reason("reprise_missed_tokens_total", "Prompt tokens that were recomputed because of a miss.");
  Counters decisions = by("decision", decision_names, "reprise_routing_decisions_total",
                          "Calls, by where the router planned to get most of the prompt's KV.");
  Counters device_s = by("class", class_names, "reprise_device_seconds_total",
                         "Finished calls' shares of the devices' time.");
  prometheus::Histogram& ttft_s = series.histogram("reprise_time_to_first_token_seconds",
                                                   "Time to first token (TTFT).", log_buckets(-2, 5));
  prometheus::Histogram& queue_s = phase("queue");
  prometheus::Histogram& fetch_s = phase("fetch");
  prometheus::Histogram& prefill_s = phase("prefill");
  prometheus::Histogram& inter_token_latency_s = series.histogram(
      "reprise_time_between_tokens_seconds", "Mean inter-token latency of each reply.", log_buckets(-3, 4));
  prometheus::Histogram& call_s = series.histogram("reprise_call_duration_seconds",
                                                   "End-to-end latency of each call.", log_buckets(-2, 5));
  prometheus::Histogram& task_s =
      series.histogram("reprise_task_duration_seconds",
                       "From a user's message to the reply that ends the agent's turn.", log_buckets(-1, 5));
  prometheus::Histogram& task_device_s = series.histogram(
      "reprise_task_device_seconds", "A task's share of the devices' time.", log_buckets(-2, 6));
  prometheus::Histogram& task_money =
      series.histogram("reprise_task_cost", "A task's cost, where prices are set.", log_buckets(-4, 6));
};

CallMetrics::CallMetrics() : registry_(std::make_unique<prometheus::Registry>()) {}
CallMetrics::~CallMetrics() = default;

CallMetrics::ModelSeries& CallMetrics::of(const std::string& model) {
  std::unique_ptr<ModelSeries>& series = models_[model];
  if (!series) series = std::make_unique<ModelSeries>(Series{*registry_, {{"model", model}}});
  return *series;
}

void CallMetrics::record(const CallReport& call, const Rates& rates) {
  if (call.status == CallStatus::running) return;
  ModelSeries& model = of(call.model);
  model.calls[std::to_underlying(call.status) - 1]->Increment();
  if (call.status != CallStatus::completed) return;
  model.add_usage(call);
  if (const auto task = tasks_.add(call, Cost(call.usage, rates))) of(task->model).add_task(*task);
}

void CallMetrics::sweep(WallTime now) {
  for (const TaskMeter::Task& task : tasks_.take_abandoned(now)) of(task.model).add_task(task);
}

std::string CallMetrics::render() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace reprise
