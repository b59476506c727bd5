#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "schema/error.hpp"

namespace reprise {

enum class ElementType { bf16, f16, f32 };

constexpr size_t element_bytes(ElementType type) {
  return type == ElementType::f32 ? 4 : 2;
}

/// Converts as many elements as `into` holds. False if one of them is infinite or not a number.
bool widen(ElementType type, const std::byte* from, std::span<float> into);

class SafetensorsFile;

/// The location, type and shape of a tensor in a file. A vector is one row.
struct Tensor {
  SafetensorsFile* file = nullptr;
  std::string name;
  ElementType type{};
  uint64_t offset = 0;
  uint32_t rows = 0;
  uint32_t columns = 0;
};

/// One open .safetensors file. It is read, not mapped: a map would count as a second copy of the weights,
/// and would kill the process if the file shrank.
class SafetensorsFile {
 public:
  /// Checks that the header is well formed, and that its tensors lie within the file and apart.
  explicit SafetensorsFile(std::filesystem::path path);

  /// `shape` has one or two dimensions.
  Tensor find(const std::string& name, const std::vector<uint32_t>& shape);
  void read(uint64_t offset, std::span<std::byte> into);

  /// An error that reads `<this file>: tensor <name> <problem>`.
  Error invalid(std::string_view name, std::string_view problem) const;

 private:
  struct Entry {
    std::string type;
    std::vector<uint32_t> shape;
    /// From the start of the file.
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  std::string read_header(uint64_t file_bytes);
  void check_extents(uint64_t file_bytes) const;

  std::filesystem::path path_;
  std::ifstream stream_;
  std::map<std::string, Entry> entries_;
};

}  // namespace reprise
