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

std::string guessed(Drafter& drafter, std::string_view text, uint32_t most) {
  std::string letters;
  for (const Drafter::Guess& guess : drafter.guess(spelled(text), most))
    letters += static_cast<char>(guess.token);
  return letters;
}

std::string guessed(std::string_view text, uint32_t most) {
  Drafter drafter;
  return guessed(drafter, text, most);
}

TEST(Drafter, GuessesWhatFollowedTheLongestMatchAndOfThoseTheLatest) {
  EXPECT_EQ(guessed("xab123 yab456 zab789 yab", 3), "456");
  EXPECT_EQ(guessed("xab123.yab456,zab", 3), "456");
  EXPECT_EQ(guessed("abcdefg", 3), "");
  EXPECT_EQ(guessed("abcb", 3), "") << "one token is no match";
  EXPECT_EQ(guessed("a", 3), "");
}

TEST(Drafter, ContinuesARepetitionPastTheEnd) {
  EXPECT_EQ(guessed("-abcab", 7), "cabcabc");
  EXPECT_EQ(guessed("aaa", 2), "aa");
}

TEST(Drafter, FindsItsPlaceAgainAfterAnEdit) {
  const std::string read = "the quick brown fox;";
  Drafter drafter;
  EXPECT_EQ(guessed(drafter, read + "the qu", 5), "ick b");
  EXPECT_EQ(guessed(drafter, read + "the quick RED", 5), "");
  EXPECT_EQ(guessed(drafter, read + "the quick RED f", 2), "ox");
}

TEST(Drafter, TrustsMatchesAsFarAsTheyHaveHeld) {
  const auto chance_after = [](const Tokens& prompt, const Tokens& reply) {
    Drafter drafter;
    Tokens tokens = prompt;
    drafter.guess(tokens, 1);
    tokens.insert(tokens.end(), reply.begin(), reply.end());
    return drafter.guess(tokens, 1).at(0).chance;
  };
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto noise = [&](size_t count) {
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random() % 20);
    return tokens;
  };
  const Tokens prompt = noise(3000);
  EXPECT_GT(chance_after(prompt, {prompt.begin(), prompt.begin() + 200}), 0.99);
  EXPECT_LT(chance_after(prompt, noise(400)), 0.2);
}

/// How many of each sequence's 15 draft tokens are kept, where a step takes 10 ms and 1 ms for each token.
size_t kept_of_each(size_t sequences, double chance, StepBudget slack = {64, 1}) {
  DraftProposal bet{.guess_s = 1e-3};
  for (double so_far = chance; bet.guesses.size() < 15; so_far *= chance) bet.guesses.push_back({0, so_far});
  std::vector bets(sequences, bet);
  keep_paying_guesses(bets, 1e-3 * static_cast<double>(10 + sequences), slack);
  return bets.back().guesses.size();
}

TEST(Speculation, BacksOffAsTheBatchGrowsOrGuessesFail) {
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
