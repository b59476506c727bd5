#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gpu/model/config/model_config.hpp"
#include "gpu/model/loaders/safetensors.hpp"
#include "gpu/model/loaders/stored_tensors.hpp"

namespace reprise {

/// The tensors of a model's folder, in one file or in shards. Every error names the file and the tensor.
class SafetensorsFolder final : public StoredTensors {
 public:
  /// Without `fp8_block`, FP8 tensors are refused.
  explicit SafetensorsFolder(const std::filesystem::path& folder, std::optional<ScaleBlock> fp8_block = {});

  bool contains(const std::string& name) const override;
  /// A name that ends in `_blocks` is an MXFP4 tensor, and `shape` is that of its values.
  Tensor find(const std::string& name, const std::vector<uint32_t>& shape) override;
  std::string origin() const override { return index_path_.parent_path().string(); }

 private:
  void open_shards();
  SafetensorsFile& file_of(const std::string& name);
  Tensor find_mxfp4(const std::string& name, std::vector<uint32_t> shape);
  SeparateScales find_fp8_scales(const std::string& name, const std::vector<uint32_t>& shape,
                                 ScaleBlock block);

  std::filesystem::path index_path_;
  std::optional<ScaleBlock> fp8_block_;
  std::map<std::string, SafetensorsFile> files_;
  /// Empty unless the model is sharded.
  std::map<std::string, SafetensorsFile*> shard_of_;
};

}  // namespace reprise
