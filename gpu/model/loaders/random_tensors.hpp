#pragma once

#include "gpu/model/loaders/tensor_source.hpp"

namespace reprise {

/// Random weights for a model of any shape, scaled to keep its activations near 1. A tensor's values depend
/// on its name alone, and bf16 holds them exactly.
class RandomTensors final : public TensorSource {
 public:
  Tensor find(const std::string& name, const std::vector<uint32_t>& shape) override;
  void read_rows(const Tensor& tensor, const std::function<void(std::span<const float>)>& take) override;
  std::string digest() const override { return "random"; }
  std::string origin() const override { return "a random model"; }
};

}  // namespace reprise
