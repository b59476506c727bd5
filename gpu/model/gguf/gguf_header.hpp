#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/model/gguf/gguf_value.hpp"
#include "gpu/model/loaders/element_type.hpp"

namespace reprise {

struct GgufTensorInfo {
  ElementType type{};
  /// Outermost first, as in PyTorch. The file lists it the other way round.
  std::vector<uint32_t> shape;
  /// From the start of the file.
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

/// The metadata and the list of tensors of one GGUF file, of version 2 or 3. It is a model's, not an
/// adapter's or a projector's, and its tensors are of types that we read, and lie within the file and apart.
/// Copies are cheap, and values last as long as any copy.
class GgufHeader {
 public:
  using Metadata = std::map<std::string_view, GgufValue>;
  using Tensors = std::map<std::string_view, GgufTensorInfo>;
  /// Gives `count` bytes of a file, from `offset` on.
  using ReadRange = std::function<std::string(uint64_t offset, uint64_t count)>;

  /// Reads the first bytes of a file of `file_size`. Gives nothing if it needs more of them, and throws an
  /// `Error` that starts with `source` if more would not help.
  static std::optional<GgufHeader> parse(std::string_view prefix, uint64_t file_size, std::string source);
  /// Asks for ranges of growing size, end to end, until it has the header.
  static GgufHeader read(const ReadRange& read_range, uint64_t file_size, const std::string& source);
  static GgufHeader load(const std::filesystem::path& path);

  const std::string& source() const { return contents_->source; }
  const Metadata& metadata() const { return contents_->metadata; }
  const Tensors& tensors() const { return contents_->tensors; }

  std::optional<GgufValue> find(std::string_view key) const;
  /// A key that must be there.
  GgufValue at(std::string_view key) const;

  /// An error that reads `<source>: <problem>`.
  Error invalid(std::string_view problem) const;

 private:
  class Parser;

  struct Contents {
    std::string source;
    /// What the names and values point into.
    std::string bytes;
    Metadata metadata;
    Tensors tensors;
  };

  explicit GgufHeader(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

  std::shared_ptr<const Contents> contents_;
};

}  // namespace reprise
