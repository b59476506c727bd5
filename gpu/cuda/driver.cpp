#include "gpu/cuda/driver.hpp"

#include <dlfcn.h>

namespace reprise::cuda {

bool is_gpu_present() {
  // Values of `CUresult`.
  constexpr int stub_library = 34;
  constexpr int no_device = 100;

  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* start = driver != nullptr ? dlsym(driver, "cuInit") : nullptr;
  if (start == nullptr) return false;
  const int status = reinterpret_cast<int (*)(unsigned)>(start)(0);
  return status != stub_library && status != no_device;
}

}  // namespace reprise::cuda
