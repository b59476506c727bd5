#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "gpu/model/loaders/safetensors.hpp"
#include "gpu/model/loaders/tensor_source.hpp"

namespace reprise {

/// The tensors of a model's folder, in one file or in shards. Every error names the file and the tensor.
class SafetensorsFolder final : public TensorSource {
 public:
  explicit SafetensorsFolder(const std::filesystem::path& folder);

  Tensor find(const std::string& name, const std::vector<uint32_t>& shape) override;
  void read_rows(const Tensor& tensor, const std::function<void(std::span<const float>)>& take) override;
  /// A 128-bit hash of the type and bytes of all that was read, in order. Sharding has no bearing on it.
  std::string digest() const override;
  std::string origin() const override { return index_path_.parent_path().string(); }

 private:
  void open_shards();

  std::filesystem::path index_path_;
  std::map<std::string, SafetensorsFile> files_;
  /// Empty unless the model is sharded.
  std::map<std::string, SafetensorsFile*> shard_of_;
  std::vector<uint64_t> chunk_hashes_;
};

}  // namespace reprise
