#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "actors/tenants/tenant_spec.hpp"

namespace reprise {

struct KeyFault {
  std::string_view what;
  std::string_view mend;
};

/// The digest that a key, or `sha256:` and its digest, stands for.
std::expected<KeyDigest, KeyFault> read_key(std::string_view key);

/// All that may be a key or a path in a file, however broken it is: its lines, and the strings in them.
std::vector<std::string> words_in(std::string_view text);

/// Gathers every tenant's `keys` and `key_file`. Its errors say where a key is, and never what it is.
class KeyReader {
 public:
  /// An empty `read_file` skips the key files.
  explicit KeyReader(FileReader read_file) : read_file_(std::move(read_file)) {}

  void read(const Settings& table, const std::string& tenant);
  /// The first mistake in a key file. The rest of the keys are read all the same, so that no mistake holds up
  /// a revocation.
  const std::string& problem() const { return problem_; }
  KeyRing take() { return std::move(ring_); }

 private:
  void note(const Error& mistake);
  void read_key_file(const Setting& setting, const std::string& tenant);
  /// `place` says where the key is within `setting`.
  void add(std::string_view key, const std::string& tenant, const Setting& setting, const std::string& place);

  FileReader read_file_;
  KeyRing ring_;
  std::string problem_;
  std::map<KeyDigest, std::string> places_;
};

}  // namespace reprise
