#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include "schema/limits.hpp"

namespace reprise {

/// The CPU or GPU on which a worker runs. `assign_devices` resolves `unspecified` and `any`.
struct Device {
  enum class Kind {
    /// As `any`, but a node's only worker becomes one for each GPU.
    unspecified,
    /// The GPU with the fewest workers, or the CPU where there is none.
    any,
    cpu,
    cuda,
  };

  /// Reads `cpu` or `cuda:N`.
  static std::optional<Device> parse(std::string_view text) {
    if (text == "cpu") return Device{Kind::cpu};
    constexpr std::string_view prefix = "cuda:";
    if (!text.starts_with(prefix)) return std::nullopt;
    uint32_t number = 0;
    const auto [end, failure] = std::from_chars(text.begin() + prefix.size(), text.end(), number);
    if (failure != std::errc() || end != text.end() || number >= limits::cuda_gpus) return std::nullopt;
    return Device{Kind::cuda, number};
  }

  Kind kind = Kind::unspecified;
  uint32_t gpu = 0;
};

}  // namespace reprise
