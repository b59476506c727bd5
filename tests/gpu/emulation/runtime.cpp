// The CUDA runtime: memory, streams, events and graphs.

#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "gpu/cuda/driver.hpp"
#include "tests/gpu/emulation/emulation.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's

/// Fibers switch stacks behind ASan's back. The tests count device memory themselves.
extern "C" const char* __asan_default_options() {
  return "detect_stack_use_after_return=0:detect_leaks=0";
}

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  int gpu = 0;
  std::deque<std::function<void()>> pending;
  size_t done = 0;
  std::optional<CUgraph_st> capture;
  bool is_capture_invalidated = false;
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  size_t after = 0;
};

namespace reprise::emulation {
namespace {

constexpr size_t default_shared_bytes = size_t{48} << 10;
/// For a block, and for a multiprocessor. The first is sm_86's, which is the least.
constexpr size_t max_shared_bytes = size_t{99} << 10;
constexpr size_t all_shared_bytes = size_t{228} << 10;

struct Allocation {
  size_t bytes;
  cudaMemoryType type;
  int gpu;
};

/// Held by every call, and so while a kernel runs.
std::mutex driver_mutex;
std::map<std::byte*, Allocation, std::less<>> allocations;
std::set<cudaStream_t> streams;
std::map<std::pair<int, const void*>, size_t> allowed_shared_bytes;
thread_local int current_gpu = 0;
thread_local bool capturing = false;

/// The allocation that holds all of these bytes, if one does.
const Allocation* find_allocation(const void* memory, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(memory);
  auto found = allocations.upper_bound(first);
  if (found-- == allocations.begin()) return nullptr;
  return first + bytes <= found->first + found->second.bytes ? &found->second : nullptr;
}

size_t free_device_bytes() {
  size_t free = machine().memory_bytes;
  for (const auto& [start, allocation] : allocations) {
    if (allocation.type == cudaMemoryTypeDevice && allocation.gpu == current_gpu) free -= allocation.bytes;
  }
  return free;
}

/// ASan sees every byte, but only in code that it instruments. Any code faults on the whole pages.
void set_open(std::byte* start, size_t bytes, bool is_open) {
  constexpr size_t page_bytes = 4096;
  (is_open ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
  void* first_page = start;
  if (std::align(page_bytes, page_bytes, first_page, bytes) == nullptr) return;
  mprotect(first_page, bytes / page_bytes * page_bytes, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void set_gpu_open(int gpu, bool is_open) {
  for (const auto& [start, allocation] : allocations) {
    if (allocation.type == cudaMemoryTypeDevice && allocation.gpu == gpu)
      set_open(start, allocation.bytes, is_open);
  }
}

/// A copy may reach any GPU's memory, where a kernel reaches only that of its own, `open_gpu`.
void copy_across(void* to, const void* from, size_t bytes, std::optional<int> open_gpu) {
  const auto set_ends_open = [&](bool is_open) {
    for (const Allocation* end : {find_allocation(to, bytes), find_allocation(from, bytes)}) {
      if (end != nullptr && end->type == cudaMemoryTypeDevice && end->gpu != open_gpu)
        set_gpu_open(end->gpu, is_open);
    }
  };
  set_ends_open(true);
  std::memcpy(to, from, bytes);
  set_ends_open(false);
}

/// Does a stream's work until so much of it is done.
void catch_up(cudaStream_t stream, size_t done = SIZE_MAX) {
  if (stream->pending.empty()) return;
  set_gpu_open(stream->gpu, true);
  for (; stream->done < done && !stream->pending.empty(); ++stream->done) {
    stream->pending.front()();
    stream->pending.pop_front();
  }
  set_gpu_open(stream->gpu, false);
}

cudaError_t allocate(void** memory, size_t bytes, cudaMemoryType type) {
  const std::scoped_lock lock(driver_mutex);
  if (capturing) return cudaErrorStreamCaptureUnsupported;
  const size_t room = type == cudaMemoryTypeDevice ? free_device_bytes() : machine().memory_bytes;
  if (bytes > room || posix_memalign(memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  ++counts().allocations;
  std::memset(*memory, 0xff, bytes);
  allocations[static_cast<std::byte*>(*memory)] = {bytes, type, current_gpu};
  if (type == cudaMemoryTypeDevice) set_open(static_cast<std::byte*>(*memory), bytes, false);
  return cudaSuccess;
}

/// As in CUDA, freeing waits for all work.
cudaError_t release(void* memory) {
  wait_for_all_work();
  const std::scoped_lock lock(driver_mutex);
  const auto freed = allocations.extract(static_cast<std::byte*>(memory));
  set_open(freed.key(), freed.mapped().bytes, true);
  std::free(memory);
  return cudaSuccess;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!streams.contains(stream) || stream->gpu != current_gpu) return cudaErrorInvalidValue;
  if (stream->capture) {
    stream->capture->work.push_back(std::move(work));
  } else {
    stream->pending.push_back(std::move(work));
  }
  return cudaSuccess;
}

cudaError_t wait_for(cudaStream_t stream, size_t done) {
  const std::scoped_lock lock(driver_mutex);
  if (capturing) return cudaErrorStreamCaptureUnsupported;
  ++counts().host_waits;
  if (stream != nullptr) catch_up(stream, done);
  return cudaSuccess;
}

}  // namespace

Machine& machine() {
  const auto setting = [](const char* name, int otherwise) {
    const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): none is set
    return text != nullptr ? std::stoi(text) : otherwise;
  };
  static Machine settings{.architectures = std::vector(setting("REPRISE_EMULATED_GPUS", 1), 90),
                          .fault = static_cast<Fault>(setting("REPRISE_EMULATED_FAULT", 0))};
  return settings;
}

Counts& counts() {
  static Counts totals;
  return totals;
}

void copy_as_nic(void* to, const void* from, size_t bytes) {
  const std::scoped_lock lock(driver_mutex);
  copy_across(to, from, bytes, std::nullopt);
}

cudaError_t allow_shared_bytes(const void* kernel, size_t bytes) {
  const std::scoped_lock lock(driver_mutex);
  if (bytes > max_shared_bytes) return cudaErrorInvalidValue;
  allowed_shared_bytes[{current_gpu, kernel}] = bytes;
  return cudaSuccess;
}

int resident_blocks(size_t shared_bytes) {
  return static_cast<int>(all_shared_bytes / (shared_bytes + 1024));
}

cudaError_t queue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread) {
  const std::scoped_lock lock(driver_mutex);
  const dim3 blocks = config.gridDim;
  if (blocks.x == 0 || blocks.y == 0 || blocks.y > 65535 || config.blockDim.x == 0 ||
      config.blockDim.x > 1024 ||
      config.dynamicSmemBytes > std::max(default_shared_bytes, allowed_shared_bytes[{current_gpu, kernel}])) {
    return cudaErrorInvalidValue;
  }
  ++counts().kernel_launches;
  return enqueue(config.stream, [config, thread = std::move(thread)] {
    run_grid(config.gridDim, config.blockDim.x, config.dynamicSmemBytes, thread);
  });
}

cudaError_t queue_work(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(driver_mutex);
  return enqueue(stream, std::move(work));
}

void wait_for_all_work() {
  const std::scoped_lock lock(driver_mutex);
  for (cudaStream_t stream : streams) {
    catch_up(stream);
    stream->is_capture_invalidated = true;
  }
}

}  // namespace reprise::emulation

namespace emulation = reprise::emulation;

bool reprise::cuda::is_gpu_present() {
  return emulation::machine().driver_version > 0 && !emulation::machine().architectures.empty();
}

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  if (error == cudaErrorStreamCaptureInvalidated) return "a previous error during capture";
  return error == cudaErrorStreamCaptureUnsupported ? "not permitted while capturing" : "invalid argument";
}

cudaError_t cudaGetLastError() {
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = emulation::machine().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (emulation::machine().driver_version < CUDART_VERSION) return cudaErrorInsufficientDriver;
  *count = static_cast<int>(emulation::machine().architectures.size());
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  const int architecture = emulation::machine().architectures.at(gpu);
  *properties = {"Emulated GPU", architecture / 10, architecture % 10, 4};
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  emulation::current_gpu = gpu;
  return gpu < std::ssize(emulation::machine().architectures) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::scoped_lock lock(emulation::driver_mutex);
  *free = emulation::free_device_bytes();
  *total = emulation::machine().memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return emulation::allocate(memory, bytes, cudaMemoryTypeDevice);
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return emulation::allocate(memory, bytes, cudaMemoryTypeHost);
}

cudaError_t cudaFree(void* memory) {
  return emulation::release(memory);
}

cudaError_t cudaFreeHost(void* memory) {
  return emulation::release(memory);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory) {
  const std::scoped_lock lock(emulation::driver_mutex);
  const auto* allocation = emulation::find_allocation(memory, 1);
  attributes->type = allocation != nullptr ? allocation->type : cudaMemoryTypeUnregistered;
  attributes->device = allocation != nullptr ? allocation->gpu : -1;
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int gpu, unsigned /*flags*/) {
  return gpu < 0 || gpu == emulation::current_gpu ? cudaErrorInvalidValue : cudaSuccess;
}

/// CUDA would take memory that is not pinned too, and block.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  const std::scoped_lock lock(emulation::driver_mutex);
  const auto* source = emulation::find_allocation(from, bytes);
  const auto* target = emulation::find_allocation(to, bytes);
  if (source == nullptr || target == nullptr) return cudaErrorInvalidValue;
  if (source->type != target->type) {
    ++emulation::counts().bus_copies_by_size[bytes];
  } else if (emulation::machine().fault == emulation::Fault::short_device_copies) {
    --bytes;
  }
  return emulation::enqueue(stream, [=, gpu = stream->gpu] { emulation::copy_across(to, from, bytes, gpu); });
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  return emulation::queue_work(stream, [=] { std::memset(memory, value, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock lock(emulation::driver_mutex);
  *stream = *emulation::streams.insert(new CUstream_st{emulation::current_gpu}).first;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::scoped_lock lock(emulation::driver_mutex);
  emulation::catch_up(stream);
  emulation::streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return emulation::wait_for(stream, SIZE_MAX);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(emulation::driver_mutex);
  *event = {stream, stream->done + stream->pending.size()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return emulation::wait_for(event->stream, event->after);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const std::scoped_lock lock(emulation::driver_mutex);
  ++emulation::counts().captures;
  emulation::capturing = true;
  stream->is_capture_invalidated = false;
  stream->capture.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::scoped_lock lock(emulation::driver_mutex);
  emulation::capturing = false;
  if (stream->is_capture_invalidated) return cudaErrorStreamCaptureInvalidated;
  *graph = new CUgraph_st(*std::exchange(stream->capture, std::nullopt));
  if (emulation::machine().fault == emulation::Fault::short_graphs) (*graph)->work.pop_back();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph, unsigned long long /*flags*/) {
  *runnable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
  delete runnable;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
  ++emulation::counts().graph_launches;
  return emulation::queue_work(stream, [work = runnable->work] {
    for (const auto& node : work) node();
  });
}

// NOLINTEND(readability-identifier-naming)
