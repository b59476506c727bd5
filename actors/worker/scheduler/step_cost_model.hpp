#pragma once

#include <array>
#include <optional>

#include "gpu/engine.hpp"
#include "schema/load.hpp"

namespace reprise {

/// Learns a device's `StepCost` from the steps that it runs: least squares on the relative error, with no
/// negative term, in which old steps count for less and less.
class StepCostModel {
 public:
  /// What a step holds, in the units of each of `StepCost`'s terms.
  struct Work {
    void add(uint32_t position, uint32_t tokens);

    std::array<double, 4> amounts{1, 0, 0, 0};
  };

  const StepCost& cost() const { return cost_; }
  uint64_t steps() const { return steps_; }
  /// The quickest of the recent steps that only decoded, as measured. Nothing until there has been one.
  std::optional<double> fastest_step_s() const { return fastest_step_s_; }
  /// Records `steps` steps with the same work, which took `elapsed` together.
  void record(const Work& work, Duration elapsed, uint32_t steps = 1);

 private:
  using Terms = std::array<double, 4>;

  /// The normal equations.
  std::array<Terms, 4> products_{};
  Terms targets_{};
  StepCost cost_;
  uint64_t steps_ = 0;
  std::optional<double> fastest_step_s_;
};

}  // namespace reprise
