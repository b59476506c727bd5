#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/model/gguf/gguf_header.hpp"

namespace reprise {

/// Whether a model's path names a GGUF file. Otherwise it names a folder in Hugging Face's layout.
bool is_gguf(const std::filesystem::path& model);

/// All the names of a set such as `a-00002-of-00003.gguf`, in order. Any other name stands alone.
std::vector<std::string> gguf_part_names(std::string_view name);

/// The headers of a model's GGUF files. Most models have one file. A split model's parts belong together, and
/// no two of them have the same tensor.
class GgufParts {
 public:
  using ReadHeader = std::function<GgufHeader(const std::string& name)>;

  /// `name` is that of any one part.
  GgufParts(std::string_view name, const ReadHeader& read_header);
  /// Each header's source is then its file's path.
  static GgufParts load(const std::filesystem::path& path);

  /// It has the model's metadata, and may have no tensors.
  const GgufHeader& first() const { return headers_.front(); }
  const std::vector<GgufHeader>& headers() const { return headers_; }

  /// The part that has a tensor, or null.
  const GgufHeader* part_with(std::string_view tensor) const;

 private:
  void add(GgufHeader header, size_t parts);

  std::vector<GgufHeader> headers_;
  std::map<std::string_view, size_t> part_of_;
};

}  // namespace reprise
