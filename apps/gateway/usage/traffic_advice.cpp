#include <fmt/format.h>

#include "actors/kv/tuning.hpp"
#include "apps/gateway/tuning.hpp"
#include "apps/gateway/usage/traffic_shape.hpp"

namespace reprise {
namespace {

std::string percent(double share) {
  return fmt::format("{:.0f}%", 100 * share);
}

void advise_on_cache(TrafficShape& shape, const ClusterFeatures& features, std::vector<Advice>& advice) {
  constexpr double min_share = 0.1;
  if (shape.changed_share >= min_share) {
    advice.push_back(
        {"prompts that only grow; `reprise explain` names what changed",
         percent(shape.changed_share) + " of the computed tokens followed an edit earlier in the prompt"});
  }
  if (shape.evicted_share >= min_share) {
    advice.push_back(
        {features.has_upstreams ? "the vLLM connector, or more KV memory"
                                : "a larger host_tokens, or larger shards",
         percent(shape.evicted_share) + " of the computed tokens had been cached, and were evicted"});
  }
  if (shape.lost_share >= min_share) {
    advice.push_back({features.has_shards ? "stopping workers with SIGTERM or `reprise drain`" : "a shard",
                      percent(shape.lost_share) + " of the computed tokens were lost with a worker"});
  }
  if (const Seconds pause(shape.pause_s.percentile(0.9)); pause > tuning::agent_retention) {
    advice.push_back(
        {fmt::format("the header x-reprise-retention: {:.0f}", pause.count()),
         fmt::format(
             "10% of the pauses between calls exceed the {} minutes that an agent's KV blocks are retained",
             tuning::agent_retention.count())});
  }
}

void advise_on_size(const TrafficShape& shape, const ClusterFeatures& features, std::vector<Advice>& advice) {
  if (shape.queue_share >= 0.5) {
    advice.push_back({features.has_scaler ? "a higher min or max for the scaler" : "more workers",
                      percent(shape.queue_share) + " of TTFT is queueing"});
  }
  if (shape.burstiness >= 3 && !features.has_scaler)
    advice.push_back(
        {"a scaler", fmt::format("the busiest 30 s have {:.1f} times the mean call rate", shape.burstiness)});
  if (shape.idle_share >= 0.5) {
    advice.push_back({"a scaler with min = 0, if calls can wait for a cold start",
                      "it would have had no worker for " + percent(shape.idle_share) + " of the time"});
  }
}

/// The thresholds are the break-even points measured in
/// docs/internals/{disaggregation,speculative-decoding}.md.
void advise_on_workers(const TrafficShape& shape, const ClusterFeatures& features,
                       std::vector<Advice>& advice) {
  if (features.has_upstreams) return;
  const double cold_load = share_of(shape.cold_workers, static_cast<double>(features.workers));
  const std::string reason =
      "prefill of long uncached prompts takes " + percent(cold_load) + " of the workers' time";
  if (cold_load >= 0.2 && features.workers > 1 && !features.is_disaggregated)
    advice.push_back({"prefill workers (prefill/decode disaggregation)", reason});
  if (cold_load < 0.1 && features.is_disaggregated)
    advice.push_back({"mixed workers, instead of disaggregation", reason});
  if (shape.input_to_output < 4 && !features.has_speculative_decoding) {
    advice.push_back(
        {"draft_tokens (speculative decoding), if replies copy from their prompts",
         fmt::format("there are only {:.1f} input tokens for each output token", shape.input_to_output)});
  }
}

}  // namespace

std::vector<Advice> advise(TrafficShape& shape, const ClusterFeatures& features) {
  std::vector<Advice> advice;
  if (shape.calls < tuning::min_calls_for_advice) return advice;
  advise_on_cache(shape, features, advice);
  advise_on_size(shape, features, advice);
  advise_on_workers(shape, features, advice);
  if (shape.unlabelled_share >= 0.2) {
    advice.push_back({"the header x-reprise-class: agent",
                      percent(shape.unlabelled_share) +
                          " of the calls are part of a fan-out, but get interactive priority"});
  }
  return advice;
}

}  // namespace reprise
