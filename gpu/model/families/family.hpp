#pragma once

#include <optional>
#include <string_view>

#include "gpu/model/config/config_json.hpp"
#include "gpu/model/config/model_config.hpp"

namespace reprise {

/// What is particular to one model family. The defaults are transformers', for keys that config.json omits.
struct ModelFamily {
  std::string_view model_type;
  std::string_view architecture;
  uint32_t default_context_tokens = 0;
  /// If unset, there are as many as query heads.
  std::optional<uint32_t> default_kv_heads;
  /// If unset, it is the hidden size over the query heads.
  std::optional<uint32_t> default_head_size;
  /// Applies the family's own settings, after those that all families share have been read.
  void (*configure)(Json root, ModelConfig& config) = nullptr;
};

/// The kernels have no sliding-window attention, so a model that uses it is limited to one window.
inline void cap_context_at_sliding_window(Json root, ModelConfig& config) {
  if (config_json::is_null_in(root, "sliding_window")) return;
  config.context_tokens =
      std::min(config.context_tokens, config_json::count_in(root, "sliding_window", 4096));
}

}  // namespace reprise
