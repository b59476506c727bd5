#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "actors/tenants/tenant_spec.hpp"

namespace reprise {

/// Gathers every tenant's `keys` and `key_file`. Its errors say where a key is, and never what it is.
class KeyReader {
 public:
  /// An empty `read_file` skips the key files.
  explicit KeyReader(FileReader read_file) : read_file_(std::move(read_file)) {}

  void read(const Settings& table, const std::string& tenant);
  KeyRing take() { return std::move(ring_); }

 private:
  void read_key_file(const Setting& setting, const std::string& tenant);
  /// `place` says where the key is within `setting`.
  void add(std::string_view key, const std::string& tenant, const Setting& setting, const std::string& place);

  FileReader read_file_;
  KeyRing ring_;
  std::map<KeyDigest, std::string> places_;
};

}  // namespace reprise
