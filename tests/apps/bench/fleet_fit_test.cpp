#include "apps/bench/fleet_fit.hpp"

#include <gtest/gtest.h>

namespace reprise {
namespace {

TEST(FleetFit, RecoversTheTermsThatMadeTheTimings) {
  std::vector<bench::PrefillTiming> prefills;
  std::vector<bench::DecodeTiming> decodes;
  for (const double depth : {256, 1024, 4096}) {
    for (const double cached : {16.0, depth - 32}) {
      prefills.push_back(
          {cached, depth, 0.01 + 3e-6 * depth + (depth - cached) * (60e-6 + 2e-9 * (depth + cached) / 2)});
    }
    for (const double batch : {1, 8})
      decodes.push_back({batch, depth, 12e-3 + batch * (100e-6 + depth * 50e-9)});
  }
  sim::FleetSpec fleet;
  const bench::FitError error = bench::fit_speeds(fleet, prefills, decodes);
  EXPECT_NEAR(error.prefill + error.decode, 0, 1e-6);
  EXPECT_NEAR(fleet.prompt_token_us, 60, 1e-3);
  EXPECT_NEAR(fleet.prompt_attention_ns, 2, 1e-3);
  EXPECT_NEAR(fleet.gateway_ms, 10, 1e-3);
  EXPECT_NEAR(fleet.gateway_token_us, 3, 1e-3);
  EXPECT_NEAR(fleet.least_step_ms, 12, 1e-3);
  EXPECT_NEAR(fleet.decode_token_us, 100, 1e-3);
  EXPECT_NEAR(fleet.decode_attention_ns, 50, 1e-3);
}

TEST(FleetFit, NoiseMakesNoTermNegative) {
  const std::vector<bench::PrefillTiming> prefills{{0, 100, 0.1}, {0, 1000, 0.9}, {0, 2000, 1.5}};
  const std::vector<bench::DecodeTiming> decodes{{1, 100, 0.011}, {8, 100, 0.009}};
  sim::FleetSpec fleet;
  EXPECT_NEAR(bench::fit_speeds(fleet, prefills, decodes).decode, 0.1, 0.01);
  EXPECT_EQ(fleet.prompt_attention_ns + fleet.gateway_token_us, 0);
  EXPECT_EQ(fleet.decode_token_us + fleet.decode_attention_ns, 0);
  EXPECT_NEAR(fleet.least_step_ms, 9.8, 0.1);
}

}  // namespace
}  // namespace reprise
