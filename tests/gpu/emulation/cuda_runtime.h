#pragma once

// Takes the place of CUDA's header, with as much of it as the engine uses. See emulation.hpp.

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "tests/gpu/emulation/grid.hpp"

// NOLINTBEGIN: the names and the signatures are CUDA's

#define CUDART_VERSION 13000
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
// Blocks run one at a time.
#define __shared__ static

using dim3 = reprise::emulation::Extent;
inline constexpr const dim3& threadIdx = reprise::emulation::thread_context.thread;
inline constexpr const dim3& blockIdx = reprise::emulation::thread_context.block;
inline constexpr const dim3& blockDim = reprise::emulation::thread_context.block_size;

inline void __syncthreads() {
  reprise::emulation::block_barrier();
}

template <class Value>
Value __shfl_xor_sync(unsigned /*all lanes*/, Value value, int distance) {
  struct Lane {
    Value given;
    int distance;
    Value taken;

    static void perform(const reprise::emulation::Lanes<Lane>& lanes) {
      for (int i = 0; i < 32; ++i) lanes[i]->taken = lanes[i ^ lanes[i]->distance]->given;
    }
  } own{value, distance};
  reprise::emulation::warp_collective(own);
  return own.taken;
}

inline unsigned atomicAdd(unsigned* place, unsigned term) {
  return (*place += term) - term;
}
inline void atomicOr(unsigned* place, unsigned bits) {
  *place |= bits;
}
inline float __ldg(const float* place) {
  return *place;
}
inline float __uint_as_float(unsigned bits) {
  return std::bit_cast<float>(bits);
}
inline unsigned __float_as_uint(float value) {
  return std::bit_cast<unsigned>(value);
}
inline float __fdividef(float dividend, float divisor) {
  return dividend / divisor;
}
// Later versions of glibc have one of their own.
#define rsqrtf(value) (1 / std::sqrt(value))

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorStreamCaptureUnsupported,
  cudaErrorStreamCaptureInvalidated,
};
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice };
enum cudaMemcpyKind { cudaMemcpyDefault };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum : unsigned {
  cudaHostAllocPortable = 1,
  cudaHostAllocMapped = 2,
  cudaStreamNonBlocking = 1,
  cudaEventBlockingSync = 1,
  cudaEventDisableTiming = 2,
};

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;

struct cudaDeviceProp {
  const char* name;
  int major;
  int minor;
  int multiProcessorCount;
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu);
cudaError_t cudaSetDevice(int gpu);
cudaError_t cudaDeviceEnablePeerAccess(int gpu, unsigned flags);

cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned flags);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph, unsigned long long flags);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable);
cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream);

namespace reprise::emulation {
cudaError_t allow_shared_bytes(const void* kernel, size_t bytes);
int resident_blocks(size_t shared_bytes);
cudaError_t queue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread);
/// Any other work for the GPU.
cudaError_t queue_work(cudaStream_t stream, std::function<void()> work);
/// As `cudaDeviceSynchronize`, which invalidates every capture in progress.
void wait_for_all_work();
}  // namespace reprise::emulation

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute, int bytes) {
  return reprise::emulation::allow_shared_bytes(reinterpret_cast<const void*>(kernel), bytes);
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel*, int, size_t shared_bytes) {
  *blocks = reprise::emulation::resident_blocks(shared_bytes);
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  return reprise::emulation::queue_kernel(*config, reinterpret_cast<const void*>(kernel),
                                          [kernel, arguments...] { kernel(arguments...); });
}

// NOLINTEND
