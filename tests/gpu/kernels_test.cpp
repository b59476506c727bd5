#include "gpu/cpu/kernels.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "gpu/cpu/memory.hpp"
#include "tests/gpu/each_kernels.hpp"

namespace reprise::cpu {
namespace {

class KernelsTest : public testing::TestWithParam<const Kernels*> {
 protected:
  float dot(const std::vector<float>& input, const std::vector<float>& weights) const {
    const size_t groups = divide_up(input.size(), group_inputs);
    const Memory panel(groups * group_inputs * panel_columns * sizeof(int16_t));
    const std::vector<float> ones(input.size(), 1);
    std::array<float, panel_columns> scales{
        kernels.pack_weights(weights, ones.data(), panel.as<int16_t>(), 0)};
    const MatrixView matrix{.inputs = input.size(),
                            .outputs = 1,
                            .panels = panel.as<std::byte>(),
                            .scales = scales.data(),
                            .input_factors = ones.data()};
    const Memory packed(kernels.input_bytes(matrix, 1));
    std::array<float, panel_columns> output{};
    kernels.pack_input(matrix, input.data(), packed.as<std::byte>(), 0, 1);
    kernels.multiply({.input = packed.as<std::byte>(),
                      .rows = 1,
                      .matrix = &matrix,
                      .end_panel = 1,
                      .output = output.data()});
    return output[0];
  }

  const Kernels& kernels = *GetParam();
};

// Parallel vectors give the largest sums that the scales allow.
TEST_P(KernelsTest, NoProductOverflows) {
  for (size_t size = 1; size <= 300; ++size) {
    for (const float value : {1e-8F, -1.0F, 3e8F}) {
      const std::vector<float> values(size, value);
      ASSERT_NEAR(dot(values, values) / (value * value) / static_cast<float>(size), 1, 1e-3) << size;
    }
  }
}

TEST_P(KernelsTest, ZerosGiveZero) {
  EXPECT_EQ(dot({0, 0, 0}, {1, 2, 3}), 0);
  EXPECT_EQ(dot({1, 2, 3}, {0, 0, 0}), 0);
}

TEST_P(KernelsTest, AnOutlierCostsOtherGroupsNothing) {
  std::vector<float> input(2 * group_inputs, 0.3F);
  std::vector<float> weights(2 * group_inputs, 1);
  input[0] = 1e9;
  std::fill_n(weights.begin(), group_inputs, 0);
  EXPECT_NEAR(dot(input, weights) / group_inputs, 0.3, 1e-4);
}

TEST_P(KernelsTest, GateIsSiluAtEveryMagnitude) {
  std::vector<float> inputs{-1e30F, 1e30F, 0};
  for (int tenths = -1000; tenths <= 1000; ++tenths) inputs.push_back(static_cast<float>(tenths) / 10);
  std::vector<float> gates = inputs;
  kernels.gate(Gate::silu, gates, std::vector<float>(gates.size(), 2).data(), gates.data());
  for (size_t i = 0; i < gates.size(); ++i) {
    const double expected = 2.0 * inputs[i] / (1 + std::exp(-static_cast<double>(inputs[i])));
    ASSERT_NEAR(gates[i], expected, 1e-5 * std::abs(expected) + 1e-12) << inputs[i];
  }
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, KernelsTest, testing::ValuesIn(kernels_to_test()),
                         name_of_kernels);

}  // namespace reprise::cpu
