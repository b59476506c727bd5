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

/// The jobs that an engine has been given. From their courses alone it knows the engine's load, its speed and
/// its cache, and tells them as a built-in worker would.
class InFlightTracker {
 public:
  /// `max_concurrency` is 0 to find it out.
  InFlightTracker(const UpstreamInfo& info, std::optional<EventFeed> feed, uint32_t context_tokens,
                  uint32_t max_concurrency);

  /// Gives the slot that it is to have, if it is for us to choose.
  std::optional<uint32_t> open(Job job, const ForwardedRequest& forwarded, Time now);
  /// For a reply that is not streamed, and so does not show it: when its prompt should be done. Nothing if
  /// that has been noted already.
  std::optional<Duration> prefill_left(const AttemptId& id) const;
  void prefilled(const AttemptId& id, Time now);
  /// Its reply has begun to arrive.
  FirstTokenInfo first_token_arrived(const AttemptId& id, Time now);
  UpstreamResult complete(const AttemptId& id, const EngineUsage& usage, Time now);
  /// For a job that has failed or was cancelled.
  void drop(const AttemptId& id, Time now, bool engine_was_full = false);
  /// For one that was never opened.
  void report_rejected(const AttemptId& id) { reports_.push_back({id, JobReport::Stage::ended}); }

  /// Says whether the load has changed.
  bool observe(const EngineMetrics& metrics, Time now);
  Slots& slots() { return slots_; }
  UpstreamIndex& index() { return index_; }

  /// As in `HealthMonitor`.
  std::optional<Duration> expected_silence() const;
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
    /// Its own until they are done, and those that were in its way when it came.
    uint32_t prefill_tokens = 0;
    uint32_t tokens_ahead = 0;
    bool is_prefilled = false;
    std::optional<uint32_t> slot;
    Time sent;
    std::optional<Time> first_byte;
  };

  void end_prefill(Entry& entry, Time now);
  void close(const AttemptId& id, double service_s, uint32_t reply_tokens, Time now);
  /// How long a job should take to have its first news.
  double expected_s(const Entry& entry) const;

  uint32_t context_tokens_;
  bool shows_work_;
  UpstreamIndex index_;
  ConcurrencyLimit limit_;
  SpeedEstimate speed_;
  Slots slots_;
  std::map<AttemptId, Entry> entries_;
  std::vector<JobReport> reports_;
  /// Only its counts are kept up.
  Load load_;
  /// Since when the engine has been at the prompts that are not done.
  Time prefill_began_;
};

}  // namespace reprise
