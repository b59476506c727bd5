#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "gpu/cuda/runtime.hpp"

namespace reprise {

/// A copy in the memory of the current GPU.
template <class Element>
cuda::Buffer copy_to_device(const std::vector<Element>& elements) {
  const auto bytes = std::as_bytes(std::span(elements));
  const cuda::Buffer host(cuda::Place::pinned_host, bytes.size());
  std::ranges::copy(bytes, host.as());
  cuda::Buffer device(cuda::Place::device, bytes.size());
  const cuda::Stream stream;
  stream.copy(device.as(), host.as(), bytes.size());
  stream.finish();
  return device;
}

inline std::vector<std::byte> copy_to_host(const cuda::Buffer& device) {
  const cuda::Buffer host(cuda::Place::pinned_host, device.bytes());
  const cuda::Stream stream;
  stream.copy(host.as(), device.as(), device.bytes());
  stream.finish();
  return {host.as(), host.as() + host.bytes()};
}

}  // namespace reprise
