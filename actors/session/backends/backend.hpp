#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "actors/session/explain/miss_analysis.hpp"
#include "actors/session/tuning.hpp"
#include "schema/error.hpp"
#include "schema/job.hpp"
#include "schema/upstream.hpp"

namespace reprise {

class Bulk;

/// A job and its routing inputs. The pointers are valid until the job's back end is next called.
struct JobRequest {
  std::string model;
  Job job;
  /// Workers that the router should use only if it has no other.
  std::vector<Address> avoid;
  /// For an upstream: the HTTP request that it is to send on.
  const ForwardedRequest* forwarded = nullptr;
  const Bulk* body = nullptr;
};

/// One message of a worker's reply. A built-in worker sends tokens, in `progress`. An upstream sends the
/// engine's server-sent events, and its `progress.position` counts messages.
struct WorkerOutput {
  bool is_last() const { return progress.finish != Finish::none || result; }

  Progress progress;
  std::string_view worker_name;
  std::string_view events;
  std::optional<UpstreamResult> result;
};

/// Why an attempt has failed.
struct AttemptFailure {
  AttemptId id;
  Error cause;
  /// Empty if the attempt reached no worker.
  Address worker;
  /// What an upstream that rejected the job counts of its context and of the prompt. 0 if unknown.
  uint32_t context_tokens = 0;
  uint32_t prompt_tokens = 0;
};

/// The interface between `AttemptMachine` and one call's kind of worker. It makes the call's jobs, turns the
/// workers' output into deltas, and decides which failures are retried.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The number of parallel jobs: `n` on built-in workers, and 1 on an upstream. `AttemptId::choice` is the
  /// index of one.
  virtual uint32_t choices() const = 0;
  /// How much of a choice's reply has arrived, in the unit of positions and credits.
  virtual uint32_t position(uint32_t choice) const = 0;
  virtual bool is_finished(uint32_t choice) const = 0;

  /// The job that continues from the choice's position. The machine sets its id and its credit.
  virtual JobRequest request(uint32_t choice) = 0;
  /// Takes the output at the choice's position. An error ends the call.
  virtual Result<std::vector<Delta>> accept(WorkerOutput output, Time now) = 0;
  /// Gives the delay before the next attempt, or the error that ends the call. `workers` are those alive.
  virtual Result<Duration> retry(const AttemptFailure& failure, std::span<const Address> workers) = 0;

  /// Whether a finished call computed enough to be worth comparing with a related session's last call.
  virtual bool should_compare_with_related() const = 0;
  /// The usage of a finished call, with the reason for its cache miss if it had one.
  virtual Usage usage(const std::optional<ReusablePrefix>& related) const = 0;
  /// What a call that will not finish has cost, if its reply had begun.
  virtual std::optional<Usage> partial_usage(Time now) const = 0;

  MissAnalysis& analysis() { return analysis_; }
  const MissAnalysis& analysis() const { return analysis_; }

 protected:
  /// The first retry is immediate, and each later one waits about twice as long as the last.
  static Duration backoff(uint32_t earlier_retries) {
    return tuning::session_retry_delay * ((1 << earlier_retries) - 1);
  }

 private:
  MissAnalysis analysis_;
};

}  // namespace reprise
