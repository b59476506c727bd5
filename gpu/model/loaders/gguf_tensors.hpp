#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpu/model/gguf/gguf_parts.hpp"
#include "gpu/model/loaders/gguf_names.hpp"
#include "gpu/model/loaders/stored_tensors.hpp"

namespace reprise {

/// The tensors of a GGUF file, or of a split model's files, under their names and in their shapes in
/// transformers. Every error names the file and the tensor as GGUF calls it.
class GgufTensors final : public StoredTensors {
 public:
  /// `config` is the same file's. Checks that the file has the tensors that it calls for, and no other.
  GgufTensors(const std::filesystem::path& path, ModelConfig config);
  /// The same checks, on headers whose files need not be here.
  static void check(const GgufParts& parts, ModelConfig config);

  bool contains(const std::string& name) const override;
  Tensor find(const std::string& name, const std::vector<uint32_t>& shape) override;
  std::string origin() const override { return parts_.first().source(); }

 private:
  /// A tensor of the file, and the outputs in it that a module has.
  struct Place {
    GgufName name;
    uint32_t first_output = 0;
    uint32_t all_outputs = 0;
  };

  GgufTensors(const GgufParts& parts, ModelConfig config) : parts_(parts), config_(std::move(config)) {}

  void check_tensors();
  bool has(const GgufName& name) const { return parts_.part_with(name.text()) != nullptr; }
  /// A file may hold the projections of one input as one tensor.
  Place place_of(const GgufName& name, uint32_t outputs) const;
  Tensor stored(const GgufName& name, const std::vector<uint32_t>& shape);
  /// A module's weights, or with no `inputs` its biases as a column.
  Tensor outputs_of(const GgufName& name, uint32_t outputs, std::optional<uint32_t> inputs);
  Tensor decay_rates(const GgufName& name, const std::vector<uint32_t>& shape);
  void refuse_unused_tensors() const;

  std::optional<GgufParts> loaded_parts_;
  const GgufParts& parts_;
  ModelConfig config_;
  std::map<std::string, TensorFile> files_;
  std::set<std::string, std::less<>> used_;
};

}  // namespace reprise
