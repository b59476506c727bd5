#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "gpu/cuda/kernels/kernels.hpp"

struct CUevent_st;
struct CUgraphExec_st;

/// Wrappers of the CUDA runtime calls that the engine uses, without CUDA's headers. A failure throws an
/// `Error`.
namespace reprise::cuda {

struct GpuProperties {
  std::string name;
  /// 90 for sm_90.
  uint32_t architecture = 0;
  uint32_t multiprocessors = 0;
};

/// Throws an `Error` that says why if there is no GPU.
uint32_t count_gpus();
GpuProperties properties_of(uint32_t gpu);

/// Sets the calling thread's current GPU, which everything below uses.
void use_gpu(uint32_t gpu);
size_t free_bytes();
/// Whether the GPU can copy to and from this memory by itself: it is pinned, or a device's.
bool is_reachable(const void* memory);
/// Enables peer access from the current GPU to the one that has this memory, if the two support it.
void try_peer_access(const void* memory);

/// Runs `action` while no thread captures a graph. A call that synchronizes the whole GPU would invalidate
/// one.
void outside_captures(const std::function<void()>& action);

/// Where a `Buffer` is. Kernels can access pinned memory too, at the host's addresses.
enum class Place { device, pinned_host };

/// An owned allocation of device or pinned host memory.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Place place, size_t bytes);

  size_t bytes() const { return bytes_; }

  template <class Element = std::byte>
  Element* as() const {
    return static_cast<Element*>(memory_.get());
  }

 private:
  std::unique_ptr<void, void (*)(void*)> memory_{nullptr, nullptr};
  size_t bytes_ = 0;
};

struct Destroy {
  void operator()(CUstream_st* stream) const;
  void operator()(CUevent_st* event) const;
  void operator()(CUgraphExec_st* graph) const;
};

using Graph = std::unique_ptr<CUgraphExec_st, Destroy>;

/// A non-blocking CUDA stream.
class Stream {
 public:
  Stream();

  StreamHandle handle() const { return stream_.get(); }

  /// Host memory must be pinned.
  void copy(void* to, const void* from, size_t bytes) const;
  void zero(const Buffer& buffer) const;

  /// Captures what `queue` puts on this stream as a CUDA graph, without running it. `queue` must free no
  /// memory.
  Graph capture(const std::function<void()>& queue) const;
  void replay(const Graph& graph) const;

  /// Waits for the stream. It spins, for the lowest latency.
  void finish() const;

 private:
  std::unique_ptr<CUstream_st, Destroy> stream_;
};

/// A CUDA event: a point in a stream.
class Event {
 public:
  Event();

  void record(const Stream& stream) const;
  /// Sleeps until the stream has passed the point last recorded, if any.
  void await() const;

 private:
  std::unique_ptr<CUevent_st, Destroy> event_;
};

}  // namespace reprise::cuda
