#pragma once

#include "gpu/cuda/blas.hpp"
#include "gpu/model/draw.hpp"
#include "tools/bench/micro/timing.hpp"

namespace reprise::bench {

/// The current GPU's peak rates, per second.
struct CardRates {
  /// Measured on a product of square bf16 matrices.
  double flops = 0;
  /// Read plus written, in a copy within the GPU.
  double memory_bytes = 0;
  double to_host_bytes = 0;
  double to_device_bytes = 0;
};

/// Device memory full of random bf16 numbers near 1, as a card multiplies zeros faster.
inline cuda::Buffer random_device_buffer(size_t bytes) {
  constexpr size_t pattern_bytes = size_t{32} << 20;
  const cuda::Buffer pattern(cuda::Place::pinned_host, std::min(bytes, pattern_bytes));
  for (size_t i = 0; i < pattern.bytes() / sizeof(uint16_t); ++i)
    pattern.as<uint16_t>()[i] = 0x3e00 | (scramble(i) & 0x81ff);

  cuda::Buffer buffer(cuda::Place::device, bytes);
  const cuda::Stream stream;
  stream.copy(buffer.as(), pattern.as(), pattern.bytes());
  for (size_t filled = pattern.bytes(); filled < bytes; filled *= 2)
    stream.copy(buffer.as() + filled, buffer.as(), std::min(filled, bytes - filled));
  stream.finish();
  return buffer;
}

inline CardRates measure_card(uint32_t matrix_side) {
  const cuda::Stream stream;
  const auto per_second = [&](double amount, const auto& queue) {
    constexpr int repeats = 20;
    return repeats * amount / median_seconds([&] {
             for (int i = 0; i < repeats; ++i) queue();
             stream.finish();
           });
  };

  const size_t bytes = sizeof(cuda::Bf16) * matrix_side * matrix_side;
  const cuda::Buffer input = random_device_buffer(bytes);
  const cuda::Buffer output(cuda::Place::device, bytes);
  const auto matrix = [&](const cuda::Buffer& buffer) {
    return cuda::Rows<cuda::Bf16>{buffer.as<cuda::Bf16>(), matrix_side, matrix_side, matrix_side};
  };
  const cuda::Blas blas(stream);
  const cuda::Buffer host(cuda::Place::pinned_host, bytes);
  const cuda::Buffer from = random_device_buffer(8 * bytes);
  const cuda::Buffer to(cuda::Place::device, from.bytes());
  const auto size = static_cast<double>(bytes);
  return {.flops = per_second(2.0 * matrix_side * matrix_side * matrix_side,
                              [&] { blas.multiply(matrix(input), matrix(input), 0, matrix(output)); }),
          .memory_bytes = per_second(2 * 8 * size, [&] { stream.copy(to.as(), from.as(), to.bytes()); }),
          .to_host_bytes = per_second(size, [&] { stream.copy(host.as(), input.as(), bytes); }),
          .to_device_bytes = per_second(size, [&] { stream.copy(output.as(), host.as(), bytes); })};
}

}  // namespace reprise::bench
