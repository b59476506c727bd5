#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/upstream/kv_events/upstream_index.hpp"
#include "actors/upstream/proxy/concurrency_limit.hpp"
#include "actors/upstream/proxy/slots.hpp"
#include "actors/upstream/proxy/speed_estimate.hpp"
#include "schema/job.hpp"

namespace reprise {

/// Tracks the requests in flight on an engine. It estimates the engine's load, speed and cache from their
/// timing, and reports these as a built-in worker would.
class InFlightTracker {
 public:
  /// `max_concurrency` is 0 for an adaptive limit.
  InFlightTracker(const UpstreamInfo& info, std::optional<EventFeed> feed, uint32_t context_tokens,
                  uint32_t max_concurrency);

  /// Registers a job. Gives the llama-server slot to pin it to, if any.
  std::optional<uint32_t> open(Job job, const ForwardedRequest& forwarded, Time now);
  /// The estimated prefill time of a non-streaming call, whose first token cannot be seen. Nothing if the
  /// call streams or is already counted as prefilled.
  std::optional<Duration> prefill_left(const AttemptId& id) const;
  void prefilled(const AttemptId& id, Time now);
  FirstTokenInfo first_token_arrived(const AttemptId& id, Time now);
  UpstreamResult complete(const AttemptId& id, const EngineUsage& usage, Time now);
  /// For a job that has failed or was cancelled.
  void drop(const AttemptId& id, Time now, bool engine_was_full = false);
  void report_rejected(const AttemptId& id) { reports_.push_back({id, JobReport::Stage::ended}); }

  /// Returns whether the concurrency limit has changed.
  bool observe(const EngineMetrics& metrics, Time now);
  Slots& slots() { return slots_; }
  UpstreamIndex& index() { return index_; }

  /// How long the engine may be silent with the calls that it has. Nothing if it has none.
  std::optional<Duration> expected_time_without_output() const;
  bool has_unobservable_work() const;
  const ConcurrencyLimit& concurrency_limit() const { return limit_; }
  Load load(Time now) const;
  std::vector<JobReport> take_reports() { return std::exchange(reports_, {}); }

 private:
  struct Entry {
    Job job;
    bool streams = false;
    UpstreamIndex::Prediction prediction;
    ByTier<uint32_t> pooled_tokens;
    /// The job's uncached prompt tokens, and those of the prefills that were ahead of it on arrival.
    uint32_t prefill_tokens = 0;
    uint32_t tokens_ahead = 0;
    bool is_prefilled = false;
    std::optional<uint32_t> slot;
    Time sent;
    std::optional<Time> first_byte;
  };

  void end_prefill(Entry& entry, Time now);
  void close(const AttemptId& id, double service_s, uint32_t reply_tokens, Time now);
  /// A job's expected time to first byte.
  double expected_s(const Entry& entry) const;

  uint32_t context_tokens_;
  bool has_progress_metrics_;
  UpstreamIndex index_;
  ConcurrencyLimit limit_;
  SpeedEstimate speed_;
  Slots slots_;
  std::map<AttemptId, Entry> entries_;
  std::vector<JobReport> reports_;
  /// Only the counters and the prefill and waiting counts are maintained here.
  Load load_;
  /// When the engine started on the prefills that are still pending.
  Time prefill_began_;
};

}  // namespace reprise
