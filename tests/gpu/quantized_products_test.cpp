#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "gpu/cpu/matrix_products.hpp"
#include "tests/gpu/each_kernels.hpp"

namespace reprise::cpu {
namespace {

using enum ElementType;
constexpr std::array quantized_types{q4_0, q4_1, q5_0,   q5_1,   q8_0,  q4_k,
                                     q5_k, q6_k, iq4_nl, iq4_xs, mxfp4, fp8};

/// Seeded random weights. A tensor named "lowest" or "highest" has only that code, and the largest
/// sub-scales.
class RandomCodes final : public TensorReader {
 public:
  void read_quantized_rows(const Tensor& tensor, const TakeQuantizedRow& take) override {
    std::minstd_rand random(tensor.rows);
    const Quantization how = Quantization::of(tensor.type);
    QuantizedRow row(how, tensor.columns);
    for (uint32_t index = 0; index < tensor.rows; ++index) {
      for (uint8_t& code : row.codes) code = next_code(how, tensor.name, random);
      for (int8_t& sub_scale : row.sub_scales) sub_scale = next_sub_scale(how, tensor.name, random);
      for (uint32_t& scale : row.scales) scale = random_scale(how.scale_type, random);
      for (uint16_t& minimum : row.minimums) minimum = random_scale(ScaleType::f16, random);
      take(row);
    }
  }

 private:
  static uint8_t next_code(const Quantization& how, std::string_view name, std::minstd_rand& random) {
    if (name == "lowest") return 0;
    const uint8_t code = (name == "highest" ? 0xff : random()) & ((1U << how.code_bits) - 1);
    const bool is_nan = how.codebook == Codebook::e4m3 && (code & 0x7f) == 0x7f;
    return is_nan ? code - 1 : code;
  }

  static int8_t next_sub_scale(const Quantization& how, std::string_view name, std::minstd_rand& random) {
    if (!name.empty()) return how.sub_scale_bits == 6 ? 63 : -128;
    return static_cast<int8_t>(random() % (1U << how.sub_scale_bits));
  }

  static uint32_t random_scale(ScaleType type, std::minstd_rand& random) {
    if (type == ScaleType::e8m0) return 120 + random() % 4;
    if (type == ScaleType::f32) return std::bit_cast<uint32_t>(0.01F) + random() % 0x800000;
    return (0x2000 + random() % 0x800) | (random() & 0x8000);
  }

  void read_stored_rows(const Tensor& tensor, const TakeRow& take) override {
    std::vector<float> values(tensor.columns);
    const Tensor codes{.name = tensor.name,
                       .type = is_quantized(tensor.type) ? tensor.type : q4_0,
                       .rows = tensor.rows,
                       .columns = tensor.columns};
    read_quantized_rows(codes, [&](const QuantizedRow& row) {
      row.dequantize(values);
      take(values);
    });
  }
};

class QuantizedProductsTest : public testing::TestWithParam<const Kernels*> {
 protected:
  static Tensor tensor(ElementType type, uint32_t rows, uint32_t columns, std::string name = {}) {
    return {.name = std::move(name), .type = type, .rows = rows, .columns = columns};
  }

  /// Integers, with 127 among every 32, which 8 bits hold exactly.
  static Activations exact_input(size_t rows, size_t columns) {
    std::minstd_rand random(columns);
    Activations input(rows, columns);
    for (size_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < columns; ++i)
        input.row(row)[i] = i % 32 == 0 ? 127 : static_cast<float>(random() % 255) - 127;
    }
    return input;
  }

  static size_t outputs_of(const StackedTensors& stack) {
    size_t outputs = 0;
    for (const Tensor& part : stack.weights) outputs += part.rows;
    return outputs;
  }

  Activations multiply(const StackedTensors& stack, const Activations& input, size_t rows) {
    const Memory storage(PackedMatrix::bytes_for(stack));
    const PackedMatrix matrix(stack, source, kernels, storage.as<std::byte>());
    Activations output(rows, outputs_of(stack));
    const MatrixProducts::Group all{&matrix, 0, rows};
    MatrixProducts(kernels, threads).run({&all, 1}, input, output, {});
    return output;
  }

  /// Allows for 16-bit inputs, and for the rounding of floats.
  void expect_right_products(const StackedTensors& stack, const Activations& input, size_t rows) {
    std::vector<float> weights;
    std::vector<float> biases(stack.biases.empty() ? outputs_of(stack) : 0);
    for (const Tensor& part : stack.weights)
      std::ranges::copy(source.read(part), std::back_inserter(weights));
    for (const Tensor& part : stack.biases) std::ranges::copy(source.read(part), std::back_inserter(biases));
    const Activations output = multiply(stack, input, rows);
    for (size_t row = 0; row < rows; ++row) {
      const auto values = input.row(row);
      for (size_t out = 0; out < biases.size(); ++out) {
        double sum = biases[out];
        double magnitude = 0;
        for (size_t i = 0; i < values.size(); ++i) {
          sum += double{values[i]} * weights[out * values.size() + i];
          magnitude += std::abs(double{values[i]} * weights[out * values.size() + i]);
        }
        ASSERT_NEAR(output.row(row)[out], sum, 3e-5 * magnitude)
            << "type " << std::to_underlying(stack.weights[0].type) << ", row " << row << ", output " << out;
      }
    }
  }

  const Kernels& kernels = *GetParam();
  RandomCodes source;
  ThreadPool threads{2};
};

TEST_P(QuantizedProductsTest, EveryTypeGivesTheProductOfItsWeights) {
  for (const ElementType type : quantized_types) {
    for (size_t rows = 1; rows <= 13; ++rows)
      expect_right_products({{tensor(type, 37, 768)}}, exact_input(rows, 768), rows);
  }
  expect_right_products({{tensor(fp8, 5, 140)}}, exact_input(2, 140), 2);
  expect_right_products({{tensor(q4_k, 17, 256)}}, exact_input(600, 256), 600);
}

TEST_P(QuantizedProductsTest, NoSumOverflows) {
  Activations input(2, 256);
  std::ranges::fill(input.row(0), 127.0F);
  std::ranges::fill(input.row(1), -127.0F);
  for (const ElementType type : quantized_types)
    expect_right_products({{tensor(type, 16, 256, "lowest"), tensor(type, 16, 256, "highest")}}, input, 2);
}

TEST_P(QuantizedProductsTest, AStackMixesTypesAtAnyOutput) {
  const StackedTensors stack{{tensor(q4_k, 7, 256), tensor(q4_k, 13, 256), tensor(f16, 3, 256),
                              tensor(q6_k, 33, 256), tensor(q6_k, 2, 256).affine(0.5F), tensor(q8_0, 1, 256)},
                             {tensor(f32, 1, 59)}};
  expect_right_products(stack, exact_input(5, 256), 5);
}

TEST_P(QuantizedProductsTest, ARowHasTheSameBitsInAnyBatch) {
  std::minstd_rand random(std::to_underlying(q4_k));
  Activations input(8, 512);
  for (size_t row = 0; row < 8; ++row)
    std::ranges::generate(input.row(row), [&] { return std::normal_distribution<float>()(random); });
  for (const ElementType type : quantized_types) {
    const StackedTensors stack{{tensor(type, 20, 512)}};
    const Activations all = multiply(stack, input, 8);
    for (size_t rows = 1; rows < 8; ++rows) {
      const Activations some = multiply(stack, input, rows);
      ASSERT_THAT(some.row(rows - 1), testing::ElementsAreArray(all.row(rows - 1)));
    }
  }
}

TEST_P(QuantizedProductsTest, PackingChangesNoWeight) {
  for (const ElementType type : quantized_types) {
    const StackedTensors stack{{tensor(type, 19, 512)}};
    const Memory storage(PackedMatrix::bytes_for(stack));
    const PackedMatrix matrix(stack, source, kernels, storage.as<std::byte>());
    std::vector<float> unpacked(size_t{19} * 512);
    for (size_t output = 0; output < 19; ++output)
      kernels.add_weights(matrix.parts().front(), output, &unpacked[output * 512]);
    ASSERT_EQ(unpacked, source.read(stack.weights[0])) << std::to_underlying(type);
  }
}

TEST(QuantizedLayoutTest, TakesTheBytesOfTheFile) {
  for (const ElementType type : {q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k, q6_k, iq4_nl, gguf_mxfp4})
    EXPECT_EQ(QuantizedLayout(Quantization::of(type)).panel_bytes(256), panel_columns * bytes_of(type, 256));
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, QuantizedProductsTest, testing::ValuesIn(kernels_to_test()),
                         name_of_kernels);

}  // namespace reprise::cpu
