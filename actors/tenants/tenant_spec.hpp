#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "actors/cluster/config/settings.hpp"
#include "actors/tenants/tenant_table.hpp"
#include "schema/util/file.hpp"

namespace reprise {

/// Returns a file's contents, or throws an `Error` that names it.
using FileReader = std::function<std::string(const std::filesystem::path&)>;

/// The source of the tenant configuration: the cluster file, a tenants file, or a single API key. Its errors
/// give the file, the line and the fix, and never a key.
class TenantSpec {
 public:
  /// Only a gateway needs the key files, so other nodes do not have to have them.
  enum class KeyFiles { read, skip };

  /// No tenants.
  TenantSpec() = default;
  /// Reads and checks the tenant settings at the top level of a cluster file. It opens no other file.
  static TenantSpec in_cluster_file(const Settings& root);
  /// An empty path means no tenants.
  static TenantSpec in_file(std::filesystem::path file);
  /// One tenant with no limits. An invalid key throws an `Error`, worded to follow the setting's name.
  static TenantSpec with_one_key(std::string_view key);
  /// Whether `in_cluster_file` reads this TOML key.
  static bool is_top_key(std::string_view key);

  bool is_inline() const { return cluster_file_.has_value(); }
  /// An error in a key file becomes the table's `problem`. Any other error is thrown.
  TenantTable load(const FileReader& read = read_file, KeyFiles key_files = KeyFiles::read) const;

 private:
  std::optional<Settings> cluster_file_;
  std::optional<KeyDigest> single_key_;
  std::filesystem::path file_;
  /// The cluster file's setting that names `file_`.
  std::optional<Setting> file_setting_;
};

/// The table in the text of a tenants file. `file` is for messages and relative paths. An empty `read` skips
/// the key files.
TenantTable parse_tenants(std::string_view text, const std::filesystem::path& file,
                          const FileReader& read = read_file);

}  // namespace reprise
