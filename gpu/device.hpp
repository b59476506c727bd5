#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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
  static std::optional<Device> parse(std::string_view text);

  Kind kind = Kind::unspecified;
  uint32_t gpu = 0;
};

}  // namespace reprise
