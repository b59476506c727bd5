#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/error.hpp"

namespace reprise::hub {

/// The paths of the files in `folder` and in two levels of folders below it, relative to it.
std::vector<std::string> files_below(const std::filesystem::path& folder);

/// The GGUF models among a repository's or a folder's files. Each has the path of its first part, and mostly
/// a tag: the type that its name has, such as `Q4_K_M` or `UD-Q4_K_XL`.
class GgufChoices {
 public:
  explicit GgufChoices(std::span<const std::string> files);

  bool empty() const { return models_.empty(); }

  /// The paths that `tag` names, in any case: as a path, or else as a tag, or else as a tag without its
  /// `UD-`. An empty one names all.
  std::vector<std::string> matching(std::string_view tag) const;
  /// The one path that `tag` names. Otherwise it throws an `Error` that lists the choices.
  std::string choose(std::string_view tag) const;
  /// An error that shows how to add a tag to `model`.
  Error needs_tag(std::string_view model) const;

 private:
  struct Model {
    std::string path;
    std::string tag;
  };

  /// What to type for each model: its tag if no other has it, or else its path.
  std::vector<std::string> labels() const;

  std::vector<Model> models_;
};

}  // namespace reprise::hub
