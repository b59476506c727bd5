#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "actors/tenants/subnet.hpp"
#include "actors/tenants/tenant.hpp"

namespace reprise {

/// The SHA-256 of an API key. Keys themselves are never kept.
using KeyDigest = std::array<unsigned char, 32>;
KeyDigest digest_of(std::string_view key);

/// A map from the digests of API keys to tenant names.
class KeyRing {
 public:
  void add(const KeyDigest& digest, std::string tenant);
  /// The name of the key's tenant, or null. Its timing does not reveal how close a wrong key was.
  const std::string* find(std::string_view key) const;
  void retain(const std::set<KeyDigest>& digests);
  size_t size() const { return by_first_byte_.size(); }

 private:
  std::multimap<unsigned char, std::pair<KeyDigest, std::string>> by_first_byte_;
};

/// A snapshot of the tenants and their keys. With no tenants it is open: every caller is the tenant `own`.
struct TenantTable {
  bool is_open() const { return tenants.empty(); }
  /// The empty name gives `own`. Throws an `Error` for an unknown name.
  const Tenant& named(std::string_view name) const;
  bool trusts(std::string_view peer_address) const;

  Tenant own;
  std::map<std::string, Tenant, std::less<>> tenants;
  KeyRing keys;
  /// The tenant of callers that have no known key. Without one, they are refused.
  std::optional<std::string> anonymous;
  std::vector<Subnet> trusted_proxies;
  /// In lower case.
  std::string tenant_header = "x-reprise-tenant";
  /// The error in its files, if any. Keys that the files no longer contain are revoked even then.
  std::string problem;
};

/// A thread-safe holder of a node's current `TenantTable`. A reader may keep its snapshot indefinitely.
class Tenants {
 public:
  std::shared_ptr<const TenantTable> table() const;
  /// Throws an `Error`, and keeps the old table, if the new one would let everyone in where the old did not.
  void replace(TenantTable table);

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const TenantTable> table_ = std::make_shared<TenantTable>();
};

}  // namespace reprise
