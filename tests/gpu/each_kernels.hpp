#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "gpu/cpu/kernels.hpp"

namespace reprise::cpu {

inline std::vector<const Kernels*> kernels_to_test() {
  std::vector<const Kernels*> pointers;
  for (const Kernels& kernels : supported_kernels()) pointers.push_back(&kernels);
  return pointers;
}

inline std::string name_of_kernels(const testing::TestParamInfo<const Kernels*>& parameter) {
  std::string name(parameter.param->instruction_set);
  std::erase(name, '-');
  return name;
}

}  // namespace reprise::cpu
