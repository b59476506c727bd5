#include "gpu/cuda/runtime.hpp"

#include <fmt/format.h>

#include <mutex>
#include <shared_mutex>

#include "gpu/cuda/status.hpp"
#include "schema/error.hpp"

namespace reprise::cuda {
namespace {

/// Each graph capture holds it shared, and `outside_captures` holds it exclusively.
std::shared_mutex capture_mutex;

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, or cuBLAS would report it as its own.
  throw Error::unavailable(fmt::format("CUDA cannot {}: {}", action, cudaGetErrorString(status)));
}

uint32_t count_gpus() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    throw Error::invalid("no NVIDIA driver is installed");
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw Error::invalid(fmt::format("the NVIDIA driver is for CUDA {}.{}, and this build needs CUDA {}",
                                     driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
  }
  if (status != cudaErrorNoDevice) check(status, "start");
  if (count == 0) throw Error::invalid("the NVIDIA driver shows no GPU");
  return count;
}

GpuProperties properties_of(uint32_t gpu) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, static_cast<int>(gpu)), "describe the GPU");
  return {properties.name, static_cast<uint32_t>(properties.major * 10 + properties.minor),
          static_cast<uint32_t>(properties.multiProcessorCount)};
}

void use_gpu(uint32_t gpu) {
  check(cudaSetDevice(static_cast<int>(gpu)), "use the GPU");
}

size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure free memory");
  return free;
}

bool is_reachable(const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory), "look up memory");
  return attributes.type != cudaMemoryTypeUnregistered;
}

void try_peer_access(const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory), "look up memory");
  // It may be the same GPU, one that is enabled already, or one out of reach. A copy works all the same.
  if (cudaDeviceEnablePeerAccess(attributes.device, 0) != cudaSuccess) cudaGetLastError();
}

void outside_captures(const std::function<void()>& action) {
  const std::scoped_lock lock(capture_mutex);
  action();
}

Buffer::Buffer(Place place, size_t bytes) : bytes_(bytes) {
  if (bytes == 0) return;
  void* start = nullptr;
  if (place == Place::device) {
    check(cudaMalloc(&start, bytes), fmt::format("allocate {} bytes on the GPU", bytes).c_str());
    memory_ = {start, [](void* memory) { outside_captures([=] { cudaFree(memory); }); }};
  } else {
    check(cudaHostAlloc(&start, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
          fmt::format("pin {} bytes of host memory", bytes).c_str());
    memory_ = {start, [](void* memory) { outside_captures([=] { cudaFreeHost(memory); }); }};
  }
}

void Destroy::operator()(CUstream_st* stream) const {
  cudaStreamDestroy(stream);
}

void Destroy::operator()(CUevent_st* event) const {
  cudaEventDestroy(event);
}

void Destroy::operator()(CUgraphExec_st* graph) const {
  cudaGraphExecDestroy(graph);
}

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  stream_.reset(stream);
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle()), "copy memory");
}

void Stream::zero(const Buffer& buffer) const {
  check(cudaMemsetAsync(buffer.as(), 0, buffer.bytes(), handle()), "clear memory");
}

Graph Stream::capture(const std::function<void()>& queue) const {
  const std::shared_lock lock(capture_mutex);
  // In any other mode, far more calls on other threads would invalidate the capture.
  check(cudaStreamBeginCapture(handle(), cudaStreamCaptureModeThreadLocal), "begin a graph");
  queue();
  cudaGraph_t plan = nullptr;
  check(cudaStreamEndCapture(handle(), &plan), "end a graph");
  cudaGraphExec_t graph = nullptr;
  const cudaError_t status = cudaGraphInstantiate(&graph, plan, 0);
  cudaGraphDestroy(plan);
  check(status, "instantiate a graph");
  return Graph(graph);
}

void Stream::replay(const Graph& graph) const {
  check(cudaGraphLaunch(graph.get(), handle()), "launch a graph");
}

void Stream::finish() const {
  check(cudaStreamSynchronize(handle()), "finish its work");
}

Event::Event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming), "make an event");
  event_.reset(event);
}

void Event::record(const Stream& stream) const {
  check(cudaEventRecord(event_.get(), stream.handle()), "record an event");
}

void Event::await() const {
  check(cudaEventSynchronize(event_.get()), "finish its work");
}

}  // namespace reprise::cuda
