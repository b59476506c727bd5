#include "apps/gateway/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "schema/wire.hpp"

namespace reprise {
namespace {

/// Adds values to a registry under one set of labels.
struct Series {
  prometheus::Registry& registry;
  prometheus::Labels labels;

  void count(const char* name, const char* help, auto amount) const {
    prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add(labels).Increment(
        static_cast<double>(amount));
  }

  void gauge(const char* name, const char* help, auto value) const {
    prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels).Set(
        static_cast<double>(value));
  }

  void time(const char* name, const char* help, double seconds) const {
    static const prometheus::Histogram::BucketBoundaries bounds_s{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1,
                                                                  2.5,  5,     10,   30,  60,   180, 600};
    prometheus::BuildHistogram()
        .Name(name)
        .Help(help)
        .Register(registry)
        .Add(labels, bounds_s)
        .Observe(seconds);
  }
};

void describe_worker(const Series& worker, const Load& load) {
  worker.gauge("reprise_worker_sequences", "Sequences that are running or waiting on the worker.",
               load.sequences);
  worker.gauge("reprise_worker_pages", "Pages in the worker's KV pool.", load.pages);
  worker.gauge("reprise_worker_claimed_pages", "Pages that its sequences hold or need.", load.claimed_pages);
  worker.gauge("reprise_worker_pending_prompt_tokens", "Prompt tokens that are yet to be computed.",
               load.prefill_tokens);
  worker.gauge("reprise_worker_prefill_tokens_per_second", "The measured prefill rate.",
               load.prefill_tokens_per_s);
  worker.count("reprise_worker_computed_prompt_tokens_total", "Prompt tokens that the engine computed.",
               load.computed_prompt_tokens);
  worker.count("reprise_worker_generated_tokens_total", "Tokens that the engine sampled.",
               load.generated_tokens);
  worker.count("reprise_worker_preemptions_total", "Sequences that had to give up their pages.",
               load.preemptions);
  worker.count("reprise_worker_evictions_total", "Cached blocks that were evicted.", load.evictions);
}

}  // namespace

Metrics::Metrics() : calls_(std::make_unique<prometheus::Registry>()) {}

Metrics::~Metrics() = default;

void Metrics::record(wire::CallEvent::Reader event) {
  const std::string model = event.getModel();
  const char* outcome = event.isUsage() ? "ok" : event.isError() ? "error" : "cancelled";
  Series{*calls_, {{"model", model}, {"outcome", outcome}}}.count("reprise_calls_total",
                                                                  "Calls that have ended.", 1);
  if (!event.isUsage()) return;

  const Series calls{*calls_, {{"model", model}}};
  const wire::Usage::Reader usage = event.getUsage();
  calls.count("reprise_prompt_tokens_total", "Prompt tokens of finished calls.", usage.getPromptTokens());
  calls.count("reprise_cached_tokens_total", "Prompt tokens that came from the cache.",
              usage.getCachedTokens());
  calls.count("reprise_completion_tokens_total", "Tokens in finished replies.", usage.getCompletionTokens());
  calls.count("reprise_tokenized_bytes_total", "Prompt text that sessions had to tokenize.",
              usage.getTokenizedBytes());
  calls.count("reprise_hashed_blocks_total", "Prompt blocks that sessions had to hash.",
              usage.getHashedBlocks());
  calls.time("reprise_time_to_first_token_seconds", "From a call to its first text.",
             event.getFirstDeltaSeconds());
  calls.time("reprise_call_duration_seconds", "From a call to its end.", event.getSeconds());
}

std::string Metrics::render(std::span<const WorkerStatus> workers, size_t open_calls, size_t sessions) const {
  prometheus::Registry present;
  const Series gateway{present, {}};
  gateway.gauge("reprise_open_calls", "Calls that this gateway has under way.", open_calls);
  gateway.gauge("reprise_sessions", "Sessions that this gateway keeps.", sessions);
  for (const WorkerStatus& worker : workers) {
    describe_worker({present, {{"worker", worker.name}, {"model", worker.model}}}, worker.load);
  }
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(calls_->Collect()) + serializer.Serialize(present.Collect());
}

}  // namespace reprise
