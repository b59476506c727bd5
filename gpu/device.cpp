#include "gpu/device.hpp"

#include <charconv>

#include "schema/limits.hpp"

namespace reprise {

std::optional<Device> Device::parse(std::string_view text) {
  if (text == "cpu") return Device{Kind::cpu};
  constexpr std::string_view prefix = "cuda:";
  if (!text.starts_with(prefix)) return std::nullopt;
  uint32_t gpu = 0;
  const auto [end, failure] = std::from_chars(text.begin() + prefix.size(), text.end(), gpu);
  if (failure != std::errc() || end != text.end() || gpu >= limits::cuda_gpus) return std::nullopt;
  return Device{Kind::cuda, gpu};
}

}  // namespace reprise
