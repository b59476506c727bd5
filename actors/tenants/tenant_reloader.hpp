#pragma once

#include <expected>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "actors/tenants/tenant_spec.hpp"

namespace reprise {

/// Reloads the tenant table when its files change. It compares their contents, by path, so it detects an edit
/// in place, a rename and a retargeted symlink alike.
class TenantReloader {
 public:
  /// Builds a table. It must read every file through the given reader.
  using Loader = std::function<TenantTable(const FileReader&)>;

  /// Loads the first table, or throws an `Error`.
  TenantReloader(std::shared_ptr<Tenants> tenants, Loader load, FileReader read = read_file);

  /// Reloads if the files have changed and are the same as at the last poll, which avoids reading one in
  /// mid-write. Returns whether it reloaded. After a bad edit the table has a `problem`, and loses the keys
  /// that the files no longer contain.
  bool poll();
  bool has_files() const { return !loaded_.empty(); }

 private:
  /// A file's bytes, or the error from reading it.
  using Content = std::expected<std::string, std::string>;
  using Snapshot = std::map<std::filesystem::path, Content>;

  Content content_of(const std::filesystem::path& file) const;
  TenantTable load();
  /// After a failed load, adds to `loaded_` the polled files that it would have gone on to read.
  void add_files_named_by_loaded();
  void reload();

  std::shared_ptr<Tenants> tenants_;
  Loader load_;
  FileReader read_;
  /// The files that the last load read, or would have read if it had not failed.
  Snapshot loaded_;
  Snapshot polled_;
};

}  // namespace reprise
