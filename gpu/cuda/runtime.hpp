#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "gpu/cuda/kernels/kernels.hpp"

struct CUevent_st;
struct CUgraphExec_st;

/// The little of the CUDA runtime that the engine uses, without its headers. A failure throws an `Error`.
namespace reprise::cuda {

struct GpuProperties {
  std::string name;
  /// 90 for sm_90.
  uint32_t architecture = 0;
  uint32_t multiprocessors = 0;
};

/// At least 1: the error says why there is none.
uint32_t count_gpus();
GpuProperties properties_of(uint32_t gpu);

/// All that follows works on the GPU that the calling thread last named here.
void use_gpu(uint32_t gpu);
size_t free_bytes();
/// Whether the GPU can copy to and from this memory by itself: it is pinned, or a device's.
bool is_reachable(const void* memory);
/// Lets it copy from the GPU that has this memory without going through the host, if the two are able to.
void try_peer_access(const void* memory);

/// For a call that waits for the whole GPU, which would spoil a graph that another thread is capturing.
void outside_captures(const std::function<void()>& action);

/// Kernels reach pinned memory too, at the host's addresses.
enum class Place { device, pinned_host };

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

/// A queue of work for the GPU. It waits for no other.
class Stream {
 public:
  Stream();

  StreamHandle handle() const { return stream_.get(); }

  /// Host memory must be pinned.
  void copy(void* to, const void* from, size_t bytes) const;
  void zero(const Buffer& buffer) const;

  /// What `queue` puts on this stream is not run, but kept as a graph. It must free no memory.
  Graph capture(const std::function<void()>& queue) const;
  void replay(const Graph& graph) const;

  /// Spins, for the least delay.
  void finish() const;

 private:
  std::unique_ptr<CUstream_st, Destroy> stream_;
};

/// A point in a stream.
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
