#pragma once

#include "schema/limits.hpp"
#include "schema/tier.hpp"
#include "schema/time.hpp"

namespace reprise {

/// How long a token's KV takes to come from each tier, as one worker has found.
class FetchRates {
 public:
  explicit FetchRates(double token_bytes) : token_bytes_(token_bytes) {}

  void record(Tier tier, uint32_t tokens, Duration elapsed, Time now) {
    constexpr double kept = 0.9;
    Sums& sums = sums_[tier];
    if (is_stale(tier, now)) sums = {guessed_tokens, guessed_tokens * guess(tier)};
    sums = {kept * sums.tokens + tokens, kept * sums.seconds + Seconds(elapsed).count(), now};
  }

  /// Whether it is time to find out again.
  bool is_stale(Tier tier, Time now) const {
    return sums_[tier].tokens == 0 || now - sums_[tier].measured > limits::fetch_rate_life;
  }

  double seconds_per_token(Tier tier) const {
    const Sums& sums = sums_[tier];
    return sums.tokens == 0 ? guess(tier) : sums.seconds / sums.tokens;
  }

 private:
  /// The guess counts as a run of this size, so that one hiccup on a short run condemns no tier.
  static constexpr double guessed_tokens = 256;

  double guess(Tier tier) const {
    constexpr ByTier<double> seconds_per_byte{{0, 0.1e-9, 0.5e-9, 0.5e-9, 1e-9}};
    return seconds_per_byte[tier] * token_bytes_;
  }

  /// Of recent runs. Long runs weigh more, so a link's delay hardly shows.
  struct Sums {
    double tokens = 0;
    double seconds = 0;
    Time measured;
  };

  double token_bytes_;
  ByTier<Sums> sums_;
};

}  // namespace reprise
