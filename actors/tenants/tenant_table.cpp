#include "actors/tenants/tenant_table.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

KeyDigest digest_of(std::string_view key) {
  KeyDigest digest{};
  ensure(SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), digest.data()) != nullptr,
         "OpenSSL offers SHA-256");
  return digest;
}

void KeyRing::add(const KeyDigest& digest, std::string tenant) {
  by_first_byte_.emplace(digest.front(), std::pair(digest, std::move(tenant)));
}

void KeyRing::retain(const std::set<KeyDigest>& digests) {
  std::erase_if(by_first_byte_, [&](const auto& entry) { return !digests.contains(entry.second.first); });
}

const std::string* KeyRing::find(std::string_view key) const {
  const KeyDigest given = digest_of(key);
  const auto [first, last] = by_first_byte_.equal_range(given.front());
  const std::string* owner = nullptr;
  for (const auto& [digest, tenant] : std::ranges::subrange(first, last) | std::views::values) {
    if (CRYPTO_memcmp(digest.data(), given.data(), given.size()) == 0) owner = &tenant;
  }
  return owner;
}

const Tenant& TenantTable::named(std::string_view name) const {
  if (name.empty()) return own;
  if (const auto found = tenants.find(name); found != tenants.end()) return found->second;
  throw Error(Remedy::fix_request, fmt::format("there is no tenant {}", in_quotes(name)), "unknown_tenant");
}

bool TenantTable::trusts(std::string_view peer_address) const {
  return std::ranges::any_of(trusted_proxies, [&](const Subnet& net) { return net.contains(peer_address); });
}

std::shared_ptr<const TenantTable> Tenants::table() const {
  const std::scoped_lock lock(mutex_);
  return table_;
}

void Tenants::replace(TenantTable table) {
  // After the swap this holds the old table, which is then freed outside the lock.
  auto other = std::make_shared<const TenantTable>(std::move(table));
  const std::scoped_lock lock(mutex_);
  if (other->is_open() && !table_->is_open()) {
    throw Error::invalid(
        "no tenants are left, which would let everyone in; if that is meant, restart the node");
  }
  table_.swap(other);
}

}  // namespace reprise
