#pragma once

#include <map>

#include "actors/router/routed_job.hpp"
#include "actors/tuning.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {

/// Enforces each tenant's `Quota` of calls in flight and tokens a minute. A call is in flight from its first
/// job's arrival to its last job's end.
///
/// Tokens come from a token bucket that holds a minute's worth. Output tokens are charged as they are
/// generated, and a prompt larger than the bucket is admitted when the bucket is full, so it may go into
/// debt; no call is ever cut short.
class Quotas {
 public:
  /// Says whether the job is its call's first. Throws an `Error`, which says when to try again, if that call
  /// is over the quota.
  bool begin_job(const RoutedJob& job, Time now);
  /// Says whether the job was its call's last. A call that never ran is refunded its tokens.
  bool end_job(CallId call, bool has_run);
  void spend(uint64_t tenant, double tokens) { accounts_[tenant].spent_tokens += tokens; }
  /// Forgets the tenants that are idle and owe nothing.
  void sweep(Time now);

 private:
  struct Account {
    void refill(Time now);
    std::optional<Error> quota_error(const RoutedJob& job) const;

    uint32_t calls = 0;
    double tokens_per_minute = 0;
    /// How far the bucket is from full.
    double spent_tokens = 0;
    Time refilled;
  };

  struct CallInFlight {
    uint64_t tenant = 0;
    uint32_t refundable_tokens = 0;
    uint32_t jobs = 0;
  };

  std::map<uint64_t, Account> accounts_;
  std::map<CallId, CallInFlight> calls_;
  RecentSet<CallId> refused_{tuning::remembered_cancels};
};

}  // namespace reprise
