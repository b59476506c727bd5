#pragma once

#include <cuda_runtime.h>

namespace reprise::cuda {

/// Throws an `Error` that reads `CUDA cannot <action>: <why>`, unless `status` is success.
void check(cudaError_t status, const char* action);

}  // namespace reprise::cuda
