#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "actors/tenants/tenant_spec.hpp"

namespace reprise {

/// Why an API key is invalid, and how to fix it.
struct KeyError {
  std::string_view what;
  std::string_view fix;
};

/// Parses an API key, or `sha256:` and its digest, into the digest.
std::expected<KeyDigest, KeyError> parse_key(std::string_view key);

/// Every string in a file that could be a key or a path, even if the file does not parse: its lines, and the
/// quoted strings in them.
std::vector<std::string> candidate_strings(std::string_view text);

/// Reads each tenant's `keys` and `key_file` into a `KeyRing`. Its errors locate a key but never show it.
class KeyReader {
 public:
  /// An empty `read_file` skips the key files.
  explicit KeyReader(FileReader read_file) : read_file_(std::move(read_file)) {}

  void read(const Settings& table, const std::string& tenant);
  /// The first error in a key file. Other keys are still read, so an error never delays a revocation.
  const std::string& problem() const { return problem_; }
  KeyRing take() { return std::move(ring_); }

 private:
  void record_problem(const Error& error);
  void read_key_file(const Setting& setting, const std::string& tenant);
  /// `place` says where the key is within `setting`.
  void add(std::string_view key, const std::string& tenant, const Setting& setting, const std::string& place);

  FileReader read_file_;
  KeyRing ring_;
  std::string problem_;
  std::map<KeyDigest, std::string> places_;
};

}  // namespace reprise
