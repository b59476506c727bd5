#include "schema/block_key.hpp"

#include <openssl/evp.h>

#include <array>
#include <bit>
#include <initializer_list>
#include <memory>

#include "schema/error.hpp"

namespace reprise {
namespace {

static_assert(std::endian::native == std::endian::little, "keys are hashes of little-endian bytes");

using Bytes = std::span<const std::byte>;

template <class Value>
Bytes bytes_of(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

Bytes bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

/// The first byte hashed, so that a key of one kind is never a key of another.
enum class Domain : uint8_t { root, block, format };

BlockKey digest(Domain domain, std::initializer_list<Bytes> parts) {
  // Looking the algorithm up and allocating a context would each cost more than hashing a block.
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  thread_local const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                                EVP_MD_CTX_free);
  ensure(EVP_DigestInit_ex2(context.get(), sha256, nullptr) == 1, "OpenSSL offers SHA-256");
  EVP_DigestUpdate(context.get(), &domain, sizeof domain);
  for (const Bytes part : parts) EVP_DigestUpdate(context.get(), part.data(), part.size());
  std::array<unsigned char, 32> hash{};
  EVP_DigestFinal_ex(context.get(), hash.data(), nullptr);
  return std::bit_cast<std::array<BlockKey, 2>>(hash).front();
}

}  // namespace

BlockKey root_key(std::string_view cache_scope, std::string_view cache_salt) {
  const uint64_t scope_bytes = cache_scope.size();
  return digest(Domain::root, {bytes_of(scope_bytes), bytes_of(cache_scope), bytes_of(cache_salt)});
}

void extend_keys(std::vector<BlockKey>& keys, BlockKey root, std::span<const Token> tokens,
                 uint32_t block_tokens) {
  while (keys.size() < tokens.size() / block_tokens) {
    const BlockKey parent = keys.empty() ? root : keys.back();
    const auto block = tokens.subspan(keys.size() * block_tokens, block_tokens);
    keys.push_back(digest(Domain::block, {bytes_of(parent), std::as_bytes(block)}));
  }
}

FormatId format_id(std::string_view description) {
  return FormatId{digest(Domain::format, {bytes_of(description)}).low};
}

}  // namespace reprise
