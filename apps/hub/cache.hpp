#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "apps/hub/client.hpp"

namespace reprise::hub {

/// The first bytes of a file, and the size of the whole.
struct FilePrefix {
  uint64_t file_bytes = 0;
  std::string bytes;
};

/// One model's part of the cache, laid out as `huggingface_hub` does it:
///
///     models--OWNER--NAME/blobs/ETAG               a file's content
///     models--OWNER--NAME/snapshots/COMMIT/FILE    a link to it
///     models--OWNER--NAME/.no_exist/COMMIT/FILE    empty: the commit has no such file
///     models--OWNER--NAME/refs/REVISION            the commit that a branch or tag last named
///     .locks/models--OWNER--NAME/ETAG.lock         held while a blob is written
///
/// One more kind of file is our own, so that a node that needs no weights can start offline:
///
///     models--OWNER--NAME/.headers/COMMIT/FILE     a line with a GGUF file's size, and then its first bytes
class Cache {
 public:
  Cache(const std::filesystem::path& root, const std::string& repository);

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  bool has(const std::string& commit, const std::string& name) const;
  /// The files of which it has the whole or the header.
  std::vector<std::string> files(const std::string& commit) const;
  bool has_header(const std::string& commit, const std::string& name) const;
  std::optional<FilePrefix> header(const std::string& commit, const std::string& name) const;

  /// Puts `file` in its snapshot. If its blob is missing, `make_blob` is called under the lock to put it
  /// there.
  void add(const RemoteFile& file, const std::stop_token& stop,
           const std::function<void(const std::filesystem::path& blob)>& make_blob) const;

  std::optional<std::string> commit_of(const std::string& revision) const;
  bool is_known_absent(const std::string& commit, const std::string& name) const;
  /// These only save later requests, so a read-only cache gets a warning and stays usable.
  void record_commit(const std::string& revision, const std::string& commit) const;
  void record_absent(const std::string& commit, const std::string& name) const;
  void record_header(const std::string& commit, const std::string& name, const FilePrefix& prefix) const;

 private:
  std::filesystem::path headers(const std::string& commit) const { return folder_ / ".headers" / commit; }

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace reprise::hub
