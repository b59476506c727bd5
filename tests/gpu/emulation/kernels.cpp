// The kernels' own source, compiled as plain C++.

#include "gpu/cuda/kernels/attention.cu"
#include "gpu/cuda/kernels/copy.cu"
#include "gpu/cuda/kernels/digest.cu"
#include "gpu/cuda/kernels/rows.cu"
#include "gpu/cuda/kernels/sampler.cu"
