#include "schema/util/run_set.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace reprise {
namespace {

TEST(RunSet, AgreesWithAnOrderedSetAsChainsComeAndGo) {
  std::mt19937 random(1);
  RunSet<int> runs;
  std::set<int> plain;
  for (int chain = 0; chain < 400; ++chain) {
    // It fills for a while, and then thins out.
    const bool adds = std::cmp_greater(random() % 400, chain);
    const int stride = static_cast<int>(random() % 7) - 3;
    int value = static_cast<int>(random() % 3000);
    for (auto left = random() % 300; left > 0; --left, value += stride) {
      ASSERT_EQ(adds ? runs.insert(value) : runs.erase(value),
                adds ? plain.insert(value).second : plain.erase(value) > 0);
    }
    if (!plain.empty()) {
      ASSERT_EQ(runs.back(), *plain.rbegin());
    }
  }
  ASSERT_GT(plain.size(), 128);
  for (const int value : plain) {
    ASSERT_EQ(runs.front(), value);
    runs.erase(value);
  }
  EXPECT_TRUE(runs.empty());
}

}  // namespace
}  // namespace reprise
