#pragma once

#include <filesystem>
#include <memory>

#include "gpu/model/loaders/gguf_tensors.hpp"
#include "gpu/model/loaders/safetensors_folder.hpp"

namespace reprise {

/// The tensors of the folder or the GGUF file that `config` was loaded from.
inline std::unique_ptr<TensorSource> open_tensors(const std::filesystem::path& model,
                                                  const ModelConfig& config) {
  if (is_gguf(model)) return std::make_unique<GgufTensors>(model, config);
  return std::make_unique<SafetensorsFolder>(model, config.fp8_block);
}

}  // namespace reprise
