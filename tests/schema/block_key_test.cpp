#include "schema/block_key.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace reprise {
namespace {

std::vector<BlockKey> keys_of(const Tokens& tokens, BlockKey root = root_key("", "")) {
  std::vector<BlockKey> keys;
  extend_keys(keys, root, tokens, 4);
  return keys;
}

Tokens counting(size_t count) {
  Tokens tokens(count);
  std::ranges::iota(tokens, 0U);
  return tokens;
}

TEST(BlockKey, OnlyFullBlocksHaveKeys) {
  EXPECT_EQ(keys_of(counting(3)).size(), 0U);
  EXPECT_EQ(keys_of(counting(11)).size(), 2U);
}

TEST(BlockKey, ExtendingEqualsHashingAll) {
  auto keys = keys_of(counting(9));
  extend_keys(keys, root_key("", ""), counting(20), 4);
  EXPECT_EQ(keys, keys_of(counting(20)));
}

TEST(BlockKey, AChangedTokenChangesItsBlockAndAllAfter) {
  Tokens changed = counting(12);
  changed[5] = 99;
  const auto before = keys_of(counting(12));
  const auto after = keys_of(changed);
  EXPECT_EQ(before[0], after[0]);
  EXPECT_NE(before[1], after[1]);
  EXPECT_NE(before[2], after[2]);
}

TEST(BlockKey, ScopeAndSaltSeparateChains) {
  EXPECT_NE(keys_of(counting(4), root_key("a", "")), keys_of(counting(4), root_key("b", "")));
  EXPECT_NE(keys_of(counting(4), root_key("a", "")), keys_of(counting(4), root_key("a", "salt")));
  EXPECT_NE(root_key("ab", "c"), root_key("a", "bc"));
}

TEST(BlockKey, MatchesPythonsHashlib) {
  // root = sha256(b"\0" + bytes(8)).digest()[:16]; sha256(b"\1" + root + pack("<4I", 0, 1, 2, 3))
  EXPECT_EQ(keys_of(counting(4)).front(), (BlockKey{0xb03b7710525cd14b, 0x1bac6f927c60fb3e}));
}

}  // namespace
}  // namespace reprise
