#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "schema/load.hpp"
#include "schema/time.hpp"

namespace reprise {

/// An engine's speed, as it shows from outside.
class SpeedEstimate {
 public:
  SpeedEstimate(double prompt_token_s, double step_s) : cost_{.step_s = step_s, .token_s = prompt_token_s} {}

  const StepCost& cost() const { return cost_; }

  /// The tokens of prompts that it gets through while a person hardly notices.
  uint32_t step_tokens() const {
    constexpr double step_s = 0.125;
    return static_cast<uint32_t>(std::clamp(step_s / cost_.token_s, 64.0, 65'536.0));
  }

  struct Call {
    /// Its own, and those of the prompts that were in its way.
    uint32_t computed_tokens = 0;
    uint32_t reply_tokens = 0;
    /// A reply that is not streamed does not show it.
    std::optional<Seconds> first_token;
    Seconds total{};
  };

  void observe(const Call& call) {
    const double prefill_s = cost_.prefill_s(0, call.computed_tokens);
    const double decode_s = call.reply_tokens * cost_.step_s;
    // With only the whole, the part that should be the smaller is taken to be as expected.
    const double first_s = call.first_token       ? call.first_token->count()
                           : prefill_s > decode_s ? call.total.count() - decode_s
                                                  : prefill_s;
    constexpr uint32_t min_sample_tokens = 128;
    if (call.computed_tokens >= min_sample_tokens) learn(cost_.token_s, first_s / call.computed_tokens);
    if (call.reply_tokens > 1) learn(cost_.step_s, (call.total.count() - first_s) / (call.reply_tokens - 1));
  }

 private:
  /// A call that met a pause says little of the next.
  static void learn(double& estimate, double sample) {
    constexpr double shortest_s = 1e-8;
    estimate =
        std::max(std::lerp(estimate, std::clamp(sample, estimate / 8, estimate * 4), 0.25), shortest_s);
  }

  StepCost cost_;
};

}  // namespace reprise
