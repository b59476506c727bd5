#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/workload/report.hpp"
#include "schema/error.hpp"

namespace reprise::workload {

/// The token counts that a server reports for an answered call.
struct TokenCounts {
  uint32_t prompt_tokens = 0;
  uint32_t cached_tokens = 0;
  uint32_t reply_tokens = 0;
};

struct CallRecord {
  size_t task = 0;
  uint32_t prompt_tokens = 0;
  /// The prompt tokens that an unbounded cache would have had.
  uint32_t ideal_tokens = 0;
  Seconds arrived{};
  std::optional<Seconds> first_token;
  Seconds last_token{};
  uint32_t refusals = 0;
  bool has_failed = false;
  /// Only if it was answered.
  std::optional<Seconds> ended;
  TokenCounts served;
};

/// Records every call and task of a run, and reports on those that began between `from` and `until`.
class RunRecorder {
 public:
  RunRecorder(Seconds from, Seconds until) : from_(from), until_(until) {}

  size_t begin_task(CallClass call_class, Seconds now);
  void end_task(size_t task, Seconds now) { tasks_.at(task).ended = now; }

  uint64_t begin_call(size_t task, uint32_t prompt_tokens, uint32_t ideal_tokens, Seconds now);
  void add_tokens(uint64_t id, uint32_t tokens, Seconds now);
  /// The call will be retried from the start.
  void refuse_call(uint64_t id);
  void end_call(uint64_t id, const Result<TokenCounts>& outcome, Seconds now);

  /// By id.
  const std::vector<CallRecord>& calls() const { return calls_; }
  size_t open_measured_calls() const { return open_measured_calls_; }
  /// A call that has failed or not finished by `now` counts as having waited until then, and as having reused
  /// nothing. Tasks are judged at `until`, since `now` depends on the server. Throws an `Error` if no call
  /// was measured.
  Report report(Seconds now) const;

 private:
  struct Task {
    CallClass call_class = CallClass::agent;
    Seconds began{};
    std::optional<Seconds> ended;
    bool has_failed_call = false;
  };

  bool is_measured(Seconds time) const { return time >= from_ && time < until_; }
  Stats stats(std::optional<CallClass> only, Seconds now) const;
  void add_token_gaps(Stats& stats, std::optional<CallClass> only, Seconds now) const;
  void add_tasks(Stats& stats, std::optional<CallClass> only, Seconds now) const;

  Seconds from_;
  Seconds until_;
  std::vector<Task> tasks_;
  std::vector<CallRecord> calls_;
  size_t open_measured_calls_ = 0;
  /// A histogram of inter-token latency for each class, by logarithmic bucket.
  std::map<CallClass, std::map<int, uint64_t>> gaps_;
  std::map<std::string, size_t> errors_;
};

}  // namespace reprise::workload
