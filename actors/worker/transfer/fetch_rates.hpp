#pragma once

#include <map>

#include "actors/worker/transfer/fetch_plan.hpp"
#include "actors/worker/tuning.hpp"

namespace reprise {

/// Estimates the fetch time for a token's KV from each source, from one worker's transfers.
class FetchRates {
 public:
  explicit FetchRates(double token_bytes) : token_bytes_(token_bytes) {}

  void record(const Source& source, uint32_t tokens, Duration elapsed, Time now) {
    // A quick reply with no blocks says nothing of speed.
    if (tokens == 0 && elapsed < tuning::min_link_allowance) return;
    constexpr double kept = 0.9;
    if (is_stale(source, now)) sums_[source] = {prior_tokens, prior_tokens * prior(source.tier)};
    Sums& sums = sums_[source];
    sums = {kept * sums.tokens + tokens, kept * sums.seconds + Seconds(elapsed).count(), now};
  }

  void forget(const Address& holder) {
    std::erase_if(sums_, [&](const auto& entry) { return entry.first.holder == holder; });
  }

  /// Whether the source should be measured again.
  bool is_stale(const Source& source, Time now) const {
    const auto found = sums_.find(source);
    return found == sums_.end() || now - found->second.measured > tuning::fetch_rate_ttl;
  }

  double seconds_per_token(const Source& source) const {
    const auto found = sums_.find(source);
    return found == sums_.end() ? prior(source.tier) : found->second.seconds / found->second.tokens;
  }

  /// Of each tier's sources together, so one slow source among several counts for little.
  ByTier<double> seconds_per_token() const {
    ByTier<double> sources;
    ByTier<double> speeds;
    for (const auto& [source, sums] : sums_) {
      ++sources[source.tier];
      speeds[source.tier] += sums.tokens / sums.seconds;
    }
    ByTier<double> seconds;
    for (const Tier tier : all_tiers)
      seconds[tier] = sources[tier] == 0 ? prior(tier) : sources[tier] / speeds[tier];
    return seconds;
  }

 private:
  /// The prior counts as a run of this size, so that one slow short run does not rule a source out.
  static constexpr double prior_tokens = 256;

  double prior(Tier tier) const {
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
  std::map<Source, Sums> sums_;
};

}  // namespace reprise
