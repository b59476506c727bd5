#pragma once

#include <cmath>
#include <numbers>

#include "gpu/model/config/config_json.hpp"

namespace reprise {

/// Llama 3's RoPE scaling. It lowers the frequencies that rotate fewer than `low_freq_factor` times in the
/// original context, keeps those that rotate more than `high_freq_factor` times, and interpolates between.
inline void scale_as_llama3(Json rope, std::vector<float>& frequencies) {
  const double factor = rope.at("factor").as_number(1, 1e6);
  const double low = rope.at("low_freq_factor").as_number(0, 1e6);
  const double high = rope.at("high_freq_factor").as_number(low, 1e6);
  const double original_context = rope.at("original_max_position_embeddings").as_uint32(1);
  for (float& frequency : frequencies) {
    const double rotations = original_context * frequency / (2 * std::numbers::pi);
    if (rotations >= high) continue;
    const double kept = rotations > low ? (rotations - low) / (high - low) : 0;
    frequency = static_cast<float>(frequency * (kept + (1 - kept) / factor));
  }
}

/// Reads the RoPE settings of a config.json, and gives `ModelConfig::rope_frequencies`.
inline std::vector<float> rope_frequencies_of(Json root, uint32_t head_size) {
  // Older files have `rope_scaling` beside `rope_theta`; newer ones have all in `rope_parameters`.
  std::optional<Json> rope = root.find("rope_scaling");
  if (!rope || rope->members().empty()) rope = root.find("rope_parameters");
  const auto setting = [&](std::string_view key) {
    const auto inner = rope ? rope->find(key) : std::nullopt;
    return inner ? inner : root.find(key);
  };
  if (const auto share = setting("partial_rotary_factor"); share && share->as_number() != 1) {
    throw share->invalid("is not 1: partial rope is not supported");
  }

  const auto theta = setting("rope_theta");
  const double base = theta ? theta->as_number(1, 1e30) : 10000;
  std::vector<float> frequencies(head_size / 2);
  for (size_t plane = 0; plane < frequencies.size(); ++plane) {
    frequencies[plane] = 1 / static_cast<float>(std::pow(base, 2 * static_cast<double>(plane) / head_size));
  }

  const auto type = setting("rope_type").or_else([&] { return rope ? rope->find("type") : std::nullopt; });
  if (!rope || !type || type->as_string() == "default") return frequencies;
  if (type->as_string() != "llama3") throw config_json::unsupported(*type, "default and llama3");
  scale_as_llama3(*rope, frequencies);
  return frequencies;
}

}  // namespace reprise
