#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "actors/cluster/config/settings.hpp"
#include "actors/tenants/tenant_table.hpp"
#include "schema/util/file.hpp"

namespace reprise {

/// Gives the whole of a file, or throws an `Error` that names it.
using FileReader = std::function<std::string(const std::filesystem::path&)>;

/// Where the tenants are written. Every `Error` from here has the file, the line and the mend, and no key.
class TenantSpec {
 public:
  /// Only a gateway needs the key files, so other nodes do not have to have them.
  enum class KeyFiles { read, skip };

  /// No tenants.
  TenantSpec() = default;
  /// Takes the keys that are about tenants from the top of a cluster file, and checks them. It reads no file.
  static TenantSpec in_cluster_file(const Settings& root);
  /// An empty path means no tenants.
  static TenantSpec in_file(std::filesystem::path file);
  /// One tenant with no limits. Throws an `Error`, to follow the name of the setting, if it is no key.
  static TenantSpec with_one_key(std::string_view key);
  /// Whether `in_cluster_file` takes this key.
  static bool is_top_key(std::string_view key);

  bool is_inline() const { return cluster_file_.has_value(); }
  /// A mistake in a key file is the table's `problem`. Any other is thrown.
  TenantTable load(const FileReader& read = read_file, KeyFiles key_files = KeyFiles::read) const;

 private:
  std::optional<Settings> cluster_file_;
  std::optional<KeyDigest> only_key_;
  std::filesystem::path file_;
  /// Where a cluster file names `file_`.
  std::optional<Setting> file_setting_;
};

/// The table in the text of a tenants file. `file` is for messages and relative paths. An empty `read` skips
/// the key files.
TenantTable parse_tenants(std::string_view text, const std::filesystem::path& file,
                          const FileReader& read = read_file);

}  // namespace reprise
