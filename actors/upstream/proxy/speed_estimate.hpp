#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "schema/load.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Estimates an engine's prefill and decode speed from the timing of its requests.
class SpeedEstimate {
 public:
  SpeedEstimate(double prompt_token_s, double step_s) : cost_{.step_s = step_s, .token_s = prompt_token_s} {}

  const StepCost& cost() const { return cost_; }

  /// The prompt tokens that the engine prefills in a time that an interactive request hardly notices.
  uint32_t step_tokens() const {
    constexpr double step_s = 0.125;
    return static_cast<uint32_t>(std::clamp(step_s / cost_.token_s, 64.0, 65'536.0));
  }

  struct Call {
    /// The call's uncached tokens, and those of the prefills ahead of it.
    uint32_t computed_tokens = 0;
    uint32_t reply_tokens = 0;
    /// TTFT. It is unknown for a non-streaming call.
    std::optional<Seconds> first_token;
    Seconds total{};
  };

  void observe(const Call& call) {
    const double prefill_s = cost_.prefill_s(0, call.computed_tokens);
    const double decode_s = call.reply_tokens * cost_.step_s;
    // Without a TTFT, assume that the shorter phase took its estimated time.
    const double first_s = call.first_token       ? call.first_token->count()
                           : prefill_s > decode_s ? call.total.count() - decode_s
                                                  : prefill_s;
    constexpr uint32_t min_sample_tokens = 128;
    if (call.computed_tokens >= min_sample_tokens) learn(cost_.token_s, first_s / call.computed_tokens);
    if (call.reply_tokens > 1) learn(cost_.step_s, (call.total.count() - first_s) / (call.reply_tokens - 1));
  }

 private:
  /// A moving average. Samples are clamped, since one delayed call says little about the next.
  static void learn(double& estimate, double sample) {
    constexpr double shortest_s = 1e-8;
    estimate =
        std::max(std::lerp(estimate, std::clamp(sample, estimate / 8, estimate * 4), 0.25), shortest_s);
  }

  StepCost cost_;
};

}  // namespace reprise
