#include <gtest/gtest.h>

#include "tests/fuzz/mutation.hpp"
#include "tests/fuzz/target.hpp"

namespace reprise::fuzz {
namespace {

class Reader : public testing::TestWithParam<const Target*> {};

TEST_P(Reader, AcceptsItsSeeds) {
  const std::vector<std::string> seeds = GetParam()->seeds();
  EXPECT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) EXPECT_EQ(GetParam()->refusal_of(seed), std::nullopt) << seed;
}

TEST_P(Reader, ReadsOrRefusesTheirMutants) {
  const Target& target = *GetParam();
  const std::vector<std::string> seeds = target.seeds();
  size_t accepted = 0;
  for (size_t number = 0; number < target.quick_mutants && !HasFailure(); ++number) {
    std::mt19937 random(number);
    std::string input = seeds[number % seeds.size()];
    for (size_t changes = 1 + random() % 3; changes > 0; --changes)
      input =
          target.is_text && random() % 4 != 0 ? mutate_values(input, random) : mutate_bytes(input, random);
    SCOPED_TRACE(testing::Message() << "mutant " << number << ": " << testing::PrintToString(input));
    EXPECT_NO_THROW(accepted += !target.refusal_of(input));
  }
  // Else the mutants reach nothing but the first check, or change nothing that is read.
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, target.quick_mutants);
}

std::vector<const Target*> each_target() {
  std::vector<const Target*> each;
  for (const Target& target : targets()) each.push_back(&target);
  return each;
}

INSTANTIATE_TEST_SUITE_P(Each, Reader, testing::ValuesIn(each_target()),
                         [](const auto& tested) { return std::string(tested.param->name); });

}  // namespace
}  // namespace reprise::fuzz
