#pragma once

#include <algorithm>
#include <ranges>
#include <span>

#include "gpu/cuda/runtime.hpp"

namespace reprise::cuda {

/// All that a step tells the GPU, gathered in pinned memory and sent in one copy.
class Upload {
 public:
  /// The last copy must have finished.
  void clear() { used_bytes_ = 0; }

  template <std::ranges::contiguous_range Range>
  Part<std::ranges::range_value_t<Range>> add(const Range& elements) {
    constexpr size_t alignment = 8;
    const auto bytes = std::as_bytes(std::span(elements));
    const size_t offset = (used_bytes_ + alignment - 1) / alignment * alignment;
    if (offset + bytes.size() > host_.bytes()) {
      Buffer larger(Place::pinned_host, 2 * (offset + bytes.size()));
      std::copy_n(host_.as(), used_bytes_, larger.as());
      host_ = std::move(larger);
    }
    std::ranges::copy(bytes, host_.as() + offset);
    used_bytes_ = offset + bytes.size();
    return {offset, static_cast<uint32_t>(std::size(elements))};
  }

  void send(const Stream& stream) {
    if (device_.bytes() < host_.bytes()) device_ = Buffer(Place::device, host_.bytes());
    stream.copy(device_.as(), host_.as(), used_bytes_);
  }

  /// It moves when it grows.
  const std::byte* on_device() const { return device_.as(); }

 private:
  static constexpr size_t first_bytes = size_t{1} << 20;

  Buffer host_{Place::pinned_host, first_bytes};
  Buffer device_;
  size_t used_bytes_ = 0;
};

}  // namespace reprise::cuda
