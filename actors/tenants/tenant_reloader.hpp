#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "actors/tenants/tenant_spec.hpp"

namespace reprise {

/// Keeps a table equal to the files that it is made from. It compares their contents, by path, so it does not
/// matter how a file was changed: in place, by a rename, or by pointing a link elsewhere.
class TenantReloader {
 public:
  /// Makes a table, and reads every file that it needs with the reader that it is given.
  using Loader = std::function<TenantTable(const FileReader&)>;

  /// Loads the first table, or throws an `Error`.
  TenantReloader(std::shared_ptr<Tenants> tenants, Loader load, FileReader read = read_file);

  /// Reads the files, and reloads if they have changed and are now as they were at the last poll, so that
  /// none is caught in mid-write. Says whether it did. After a bad edit the table has a `problem`, and
  /// has lost the keys that the files no longer name.
  bool poll();
  bool has_files() const { return !loaded_.empty(); }

 private:
  /// A file's bytes, or why there are none.
  struct Content {
    bool operator==(const Content&) const = default;

    bool is_readable = false;
    std::string text;
  };
  using Snapshot = std::map<std::filesystem::path, Content>;

  Content content_of(const std::filesystem::path& file) const;
  TenantTable load();
  /// Those of the last poll that a load would have come to, if it had not failed.
  void add_files_named_by_loaded();
  void reload();

  std::shared_ptr<Tenants> tenants_;
  Loader load_;
  FileReader read_;
  /// What the last load read or, if it failed, would have.
  Snapshot loaded_;
  Snapshot polled_;
};

}  // namespace reprise
