// What only a real GPU can do in good time, and the `main` that skips everything without one.

#include <iostream>

#include "tests/gpu/cuda/twin_engines.hpp"

namespace reprise {
namespace {

TEST(RealGpu, TwoLayersOfLlama8bsShapeAgreeWithTheCpu) {
  ModelConfig config = awkward_config(32, 8, 128);
  config.hidden_size = 4096;
  config.mlp_size = 14336;
  config.vocabulary_size = 128'256;
  TwinEngines twins(config, {3000, 300, 40});
  for (int chunk = 0; chunk < 13; ++chunk) twins.step({{0, 225, 1}, {1, 20, 2}, {2, 1, 1}});
  for (int token = 0; token < 4; ++token) twins.step({{0, 1, 1}, {1, 1, 1}, {2, 1, 1}});
  twins.step({{0, 30, 3}});
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (const auto survey = reprise::survey_gpus(); survey.usable.empty()) {
    std::cout << "Skipped: " << survey.obstacle << '\n';
    constexpr int skipped = 77;  // As meson knows it.
    return skipped;
  }
  return RUN_ALL_TESTS();
}
