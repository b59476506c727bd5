#pragma once

#include <string>
#include <vector>

#include "gpu/cpu/cpu_engine.hpp"
#include "gpu/cpu/kernels.hpp"
#include "gpu/cpu/memory.hpp"
#include "gpu/cpu/packed_matrix.hpp"
#include "gpu/model/loaders/weights.hpp"

namespace reprise {

class CpuModel {
 public:
  using PackedWeights = ModelWeights<cpu::PackedMatrix, std::vector<float>>;

  CpuModelInfo info;
  const cpu::Kernels& kernels;
  /// Names the weights' values in a format id.
  std::string weights_digest;
  /// All the matrices, in the order of use and in one piece, so that huge pages can hold them.
  Memory matrix_memory;
  PackedWeights weights;
};

}  // namespace reprise
