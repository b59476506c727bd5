#include "actors/router/index/hot_prefixes.hpp"

#include <gtest/gtest.h>

namespace reprise {
namespace {

/// Ten blocks that all have, and ten of its own.
RoutedJob opening_of(uint64_t owner) {
  RoutedJob job;
  for (uint64_t block = 0; block < 20; ++block) job.keys.push_back({block, block < 10 ? 0 : owner});
  return job;
}

TEST(Heat, TheHottestComeFirstAndWhatTheyShareCountsOnce) {
  HotPrefixes hot;
  for (const uint64_t owner : {1, 2, 2, 3, 3, 3}) hot.note(opening_of(owner), 20, {});
  const std::vector<HotPrefixes::Prefix> chosen = hot.hottest(25, {});
  ASSERT_EQ(chosen.size(), 2);
  EXPECT_EQ(chosen[0].keys, opening_of(3).keys);
  EXPECT_EQ(chosen[1].keys.back(), opening_of(2).keys[14]);
}

TEST(Heat, ItFadesAndOutlastsAFloodOfOneOffs) {
  HotPrefixes hot;
  for (int use = 0; use < 9; ++use) hot.note(opening_of(1), 20, {});
  for (uint64_t owner = 2; owner < 999; ++owner) hot.note(opening_of(owner), 20, {});
  EXPECT_EQ(hot.hottest(20, {}).at(0).keys, opening_of(1).keys);
  const Time later = Time() + std::chrono::hours(1);
  hot.note(opening_of(2), 20, later);
  EXPECT_EQ(hot.hottest(20, later).at(0).keys, opening_of(2).keys);
}

}  // namespace
}  // namespace reprise
