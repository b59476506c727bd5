#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "gpu/model/config/model_config.hpp"

namespace reprise {

/// A tensor's name in GGUF, such as `blk.3.ffn_up_exps.weight`, in its parts.
struct GgufName {
  std::optional<uint32_t> layer;
  std::string_view module;
  /// With its dot, or empty.
  std::string_view suffix;
  /// Set if the tensor holds all the experts, of which this one is meant.
  std::optional<uint32_t> expert;

  std::string text() const;
  GgufName with_module(std::string_view other) const { return {layer, other, suffix, expert}; }
};

/// For a name in transformers, where each expert is a module. Nothing if GGUF has no such tensor.
std::optional<GgufName> gguf_name_of(std::string_view name, const ModelConfig& config);

}  // namespace reprise
