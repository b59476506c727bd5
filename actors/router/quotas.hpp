#pragma once

#include <map>

#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Holds each tenant to its `Quota` of calls in flight and tokens a minute.
///
/// Tokens come from a bucket that holds a minute's worth and fills evenly. A reply is paid for as it comes,
/// and a prompt larger than the bucket goes when it is full, so it may be in debt; no call is ever cut short.
class Quotas {
 public:
  /// Throws an `Error` that says when to try again, if a new call with this prompt would be over the quota.
  void check(uint64_t tenant, const Quota& quota, uint32_t prompt_tokens, Time now);

  void begin_call(uint64_t tenant) { ++accounts_[tenant].calls; }
  void end_call(uint64_t tenant) { --accounts_[tenant].calls; }
  /// A negative amount is a refund.
  void spend(uint64_t tenant, double tokens);
  /// Forgets the tenants that are idle and owe nothing.
  void sweep(Time now);

 private:
  struct Account {
    void refill(Time now);

    uint32_t calls = 0;
    double tokens_per_minute = 0;
    /// How far the bucket is from full.
    double spent_tokens = 0;
    Time refilled;
  };

  std::map<uint64_t, Account> accounts_;
};

}  // namespace reprise
