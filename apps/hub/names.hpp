#pragma once

#include <string>
#include <string_view>

/// Names from the user or from the hub become paths in the cache and parts of addresses, so each is checked.
namespace reprise::hub {

/// Letters, digits and `._-+`, with no dot first.
bool is_plain_name(std::string_view name);
/// Plain names with slashes between them.
bool is_plain_path(std::string_view path);
bool is_commit(std::string_view text);
bool is_sha256(std::string_view text);

/// `owner/name:TAG@revision`, of which only the name is needed. The tag may also come last.
struct ModelId {
  /// Throws an `Error` if `text` is not a model id. Callers try a folder first, so the message mentions both.
  static ModelId parse(std::string_view text);

  std::string repository;
  /// A branch, a tag or a commit. It may have slashes, as in `refs/pr/1`.
  std::string revision;
  /// Chooses among GGUF files. Empty for safetensors.
  std::string tag;
};

/// `text` with `replacement` for each slash.
std::string without_slashes(std::string_view text, std::string_view replacement);

}  // namespace reprise::hub
