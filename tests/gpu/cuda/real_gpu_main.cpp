// The `main` of the test programs that need a real GPU. It skips everything without one.

#include <gmock/gmock.h>

#include <iostream>

#include "gpu/cuda/cuda_engine.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (const auto gpus = reprise::detect_gpus(); gpus.usable.empty()) {
    std::cout << "Skipped: " << gpus.unusable_reason << '\n';
    constexpr int skipped = 77;  // As meson knows it.
    return skipped;
  }
  return RUN_ALL_TESTS();
}
