#pragma once

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "gpu/cuda/runtime.hpp"

namespace reprise::cuda {

/// A buffer of one step's inputs. They are gathered in pinned memory, from where a kernel fetches them: a
/// copy engine works in order, and would make the step wait behind every page of a restore.
class Upload {
 public:
  /// The initial capacity.
  static constexpr size_t initial_bytes = size_t{1} << 20;

  /// The last `send` must have finished.
  void clear() { used_bytes_ = 0; }

  void reserve(size_t bytes) {
    if (bytes <= host_.bytes()) return;
    Buffer larger(Place::pinned_host, bytes);
    std::copy_n(host_.as(), used_bytes_, larger.as());
    host_ = std::move(larger);
  }

  template <std::ranges::contiguous_range Range>
  Part<std::ranges::range_value_t<Range>> add(const Range& elements) {
    const auto bytes = std::as_bytes(std::span(elements));
    const size_t end = used_bytes_ + (bytes.size() + copy_unit_bytes - 1) / copy_unit_bytes * copy_unit_bytes;
    if (end > host_.bytes()) reserve(2 * end);
    std::ranges::copy(bytes, host_.as() + used_bytes_);
    return {std::exchange(used_bytes_, end), static_cast<uint32_t>(std::size(elements))};
  }

  void send(const Stream& stream) {
    if (device_.bytes() < host_.bytes()) device_ = Buffer(Place::device, host_.bytes());
    copy_by_kernel(stream.handle(), host_.as(), device_.as(), used_bytes_);
  }

  /// The address changes when the buffer grows.
  const std::byte* on_device() const { return device_.as(); }

 private:
  Buffer host_{Place::pinned_host, initial_bytes};
  Buffer device_;
  size_t used_bytes_ = 0;
};

}  // namespace reprise::cuda
