#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "gpu/model/loaders/tensor.hpp"
#include "gpu/model/loaders/tensor_file.hpp"

namespace reprise {

/// One open .safetensors file.
class SafetensorsFile : public TensorFile {
 public:
  /// Checks that the header is well formed, and that its tensors lie within the file and apart.
  explicit SafetensorsFile(std::filesystem::path location);

  bool contains(const std::string& name) const { return entries_.contains(name); }
  const std::string& dtype_of(const std::string& name) const { return entry_of(name).type; }
  const std::vector<uint32_t>& shape_of(const std::string& name) const { return entry_of(name).shape; }
  /// A tensor of floats.
  Tensor find(const std::string& name, const std::vector<uint32_t>& shape);
  /// The offset of a tensor whose `dtype` takes one byte.
  uint64_t find_bytes(const std::string& name, const std::vector<uint32_t>& shape,
                      std::string_view dtype = "U8") const;

 private:
  struct Entry {
    std::string type;
    std::vector<uint32_t> shape;
    /// From the start of the file.
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  const Entry& entry_of(const std::string& name) const;
  void check_shape(const std::string& name, const std::vector<uint32_t>& shape, uint64_t element_bytes) const;
  std::string read_header();
  void check_extents() const;

  std::map<std::string, Entry> entries_;
};

}  // namespace reprise
