#pragma once

#include <xxhash.h>

#include <bit>
#include <cmath>

#include "gpu/model/draw.hpp"
#include "gpu/model/loaders/tensor_source.hpp"
#include "schema/error.hpp"

namespace reprise {

/// Random weights for a model of any shape, scaled to keep its activations near 1. A tensor's values depend
/// on its name and offset alone, and bf16 holds them exactly.
class RandomTensors final : public TensorSource, private TensorReader {
 public:
  /// Says no, which selects the plainest layout.
  bool contains(const std::string& /*name*/) const override { return false; }

  Tensor find(const std::string& name, const std::vector<uint32_t>& shape) override {
    return {.name = name, .rows = rows_of(shape), .columns = shape.back()};
  }

  TensorReader& new_reader() override { return *this; }
  std::string digest() const override { return "random"; }
  std::string origin() const override { return "a random model"; }

 private:
  void read_quantized_rows(const Tensor& /*tensor*/, const TakeQuantizedRow& /*take*/) override {
    ensure(false, "a random tensor is read as floats");
  }

  void read_stored_rows(const Tensor& tensor, const TakeRow& take) override {
    const bool is_gain = tensor.name.ends_with("norm.weight");
    const bool is_matrix = !is_gain && !tensor.name.ends_with(".bias");
    const float middle = is_gain ? 1.25F : 0;
    const float reach = is_matrix ? std::sqrt(3 / static_cast<float>(tensor.columns)) : 0.5F;

    uint64_t state = XXH3_64bits(tensor.name.data(), tensor.name.size()) + tensor.offset;
    std::vector<float> values(tensor.columns);
    for (uint32_t row = 0; row < tensor.rows; ++row) {
      for (float& value : values) {
        const float signed_unit = static_cast<float>(static_cast<int32_t>(scramble(++state))) * 0x1p-31F;
        value = std::bit_cast<float>(std::bit_cast<uint32_t>(middle + reach * signed_unit) & 0xffff0000);
      }
      take(values);
    }
  }
};

}  // namespace reprise
