#include "actors/worker/speculative/drafter.hpp"

#include <gmock/gmock.h>

#include <random>
#include <ranges>

#include "actors/worker/speculative/draft_budget.hpp"

namespace reprise {
namespace {

Tokens spelled(std::string_view text) {
  return {text.begin(), text.end()};
}

std::string drafted(Drafter& drafter, std::string_view text, uint32_t max_count) {
  std::string letters;
  for (const Drafter::DraftToken& token : drafter.propose(spelled(text), max_count))
    letters += static_cast<char>(token.token);
  return letters;
}

std::string drafted(std::string_view text, uint32_t max_count) {
  Drafter drafter;
  return drafted(drafter, text, max_count);
}

TEST(Drafter, DraftsWhatFollowedTheLongestMatchAndOfThoseTheLatest) {
  EXPECT_EQ(drafted("xab123 yab456 zab789 yab", 3), "456");
  EXPECT_EQ(drafted("xab123.yab456,zab", 3), "456");
  EXPECT_EQ(drafted("abcdefg", 3), "");
  EXPECT_EQ(drafted("abcb", 3), "") << "one token is no match";
  EXPECT_EQ(drafted("a", 3), "");
}

TEST(Drafter, ContinuesARepetitionPastTheEnd) {
  EXPECT_EQ(drafted("-abcab", 7), "cabcabc");
  EXPECT_EQ(drafted("aaa", 2), "aa");
}

TEST(Drafter, FindsItsPlaceAgainAfterAnEdit) {
  const std::string read = "the quick brown fox;";
  Drafter drafter;
  EXPECT_EQ(drafted(drafter, read + "the qu", 5), "ick b");
  EXPECT_EQ(drafted(drafter, read + "the quick RED", 5), "");
  EXPECT_EQ(drafted(drafter, read + "the quick RED f", 2), "ox");
}

TEST(Drafter, TrustsMatchesAsFarAsTheyHaveHeld) {
  const auto acceptance_rate = [](const Tokens& prompt, const Tokens& reply) {
    Drafter drafter;
    Tokens tokens = prompt;
    drafter.propose(tokens, 1);
    tokens.insert(tokens.end(), reply.begin(), reply.end());
    return drafter.propose(tokens, 1).at(0).probability;
  };
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto noise = [&](size_t count) {
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random() % 20);
    return tokens;
  };
  const Tokens prompt = noise(3000);
  EXPECT_GT(acceptance_rate(prompt, {prompt.begin(), prompt.begin() + 200}), 0.99);
  EXPECT_LT(acceptance_rate(prompt, noise(400)), 0.2);
}

/// How many of each sequence's 15 draft tokens are kept, where a step takes 10 ms and 1 ms for each token.
size_t kept_of_each(size_t sequences, double probability, StepBudget budget = {64, 1}) {
  DraftProposal proposal{.token_s = 1e-3};
  for (double so_far = probability; proposal.tokens.size() < 15; so_far *= probability)
    proposal.tokens.push_back({0, so_far});
  std::vector proposals(sequences, proposal);
  trim_drafts(proposals, 1e-3 * static_cast<double>(10 + sequences), budget);
  return proposals.back().tokens.size();
}

TEST(Speculation, BacksOffAsTheBatchGrowsOrDraftsAreRejected) {
  EXPECT_EQ(kept_of_each(1, 0.99), 15U);
  EXPECT_EQ(kept_of_each(1, 0.5), 2U);
  EXPECT_EQ(kept_of_each(1, 0.1), 0U);
  EXPECT_EQ(kept_of_each(8, 0.9), 2U);
  EXPECT_EQ(kept_of_each(8, 0.5), 0U);
  EXPECT_EQ(kept_of_each(32, 0.9), 0U);
}

TEST(Speculation, KeepsWithinTheStepsTokensAndTime) {
  EXPECT_EQ(kept_of_each(2, 0.99, {6, 1}), 3U);
  EXPECT_EQ(kept_of_each(1, 0.99, {64, 4.5e-3}), 4U);
}

}  // namespace
}  // namespace reprise
