#include "gpu/cpu/sampler.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>
#include <set>

#include "tests/gpu/each_kernels.hpp"

namespace reprise::cpu {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;
using testing::Pointwise;

class SamplerTest : public testing::TestWithParam<const Kernels*> {
 protected:
  SampledToken choose(const Sampling& sampling) {
    std::vector<float> scratch = logits;
    sample.sampling = &sampling;
    return sample_token(*GetParam(), sample, scratch);
  }

  Token greedy(Sampling sampling) {
    sampling.temperature = 0;
    return choose(sampling).token;
  }

  Tokens series(const Sampling& sampling, uint32_t positions) {
    Tokens tokens;
    for (sample.position = 0; sample.position < positions; ++sample.position)
      tokens.push_back(choose(sampling).token);
    return tokens;
  }

  /// Tokens come in proportion to `weights`, and never where it is 0.
  void expect_distribution(const Sampling& sampling, std::vector<double> weights) {
    constexpr uint32_t draws = 10000;
    std::vector<double> shares(logits.size());
    for (const Token token : series(sampling, draws)) shares[token] += 1.0 / draws;
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= total;
    EXPECT_THAT(shares, Pointwise(DoubleNear(0.015), weights));
    for (size_t token = 0; token < weights.size(); ++token)
      EXPECT_EQ(shares[token] == 0, weights[token] == 0);
  }

  std::vector<float> logits{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
  TokenBatch::Sample sample;
};

TEST_P(SamplerTest, GreedyTakesTheLowestIdAmongEquals) {
  logits = {-3, -1, -2, -1};
  EXPECT_EQ(greedy({}), 1);
}

TEST_P(SamplerTest, Temperature) {
  expect_distribution({}, {1, 4, 2, 3});
  expect_distribution({.temperature = 0.5}, {1, 16, 4, 9});
  expect_distribution({.temperature = 1e-44F}, {0, 1, 0, 0});
}

TEST_P(SamplerTest, TopK) {
  expect_distribution({.top_k = 2}, {0, 4, 0, 3});
  expect_distribution({.top_k = 1000}, {1, 4, 2, 3});
  logits = {1, 1, 2, 1};
  expect_distribution({.top_k = 2}, {1, 0, std::numbers::e, 0});
}

TEST_P(SamplerTest, TopP) {
  expect_distribution({.top_p = 0.75}, {0, 4, 2, 3});
  expect_distribution({.top_p = 0.65}, {0, 4, 0, 3});
  expect_distribution({.top_p = 0}, {0, 1, 0, 0});
}

TEST_P(SamplerTest, MinP) {
  expect_distribution({.min_p = 0.6}, {0, 4, 0, 3});
  expect_distribution({.min_p = 1}, {0, 1, 0, 0});
}

TEST_P(SamplerTest, FieldsApplyInTheirOrder) {
  expect_distribution({.temperature = 0.5, .top_p = 0.75}, {0, 16, 0, 9});
  expect_distribution({.top_k = 3, .top_p = 0.75}, {0, 4, 0, 3});
  expect_distribution({.top_p = 0.5, .min_p = 0.6}, {0, 4, 0, 3});
  const Tokens output{0};
  sample.output = output;
  logits = {0, 3};
  EXPECT_EQ(greedy({.logit_bias = {{0, 5}}, .repetition_penalty = 2}), 1);
  logits = {8, 2.5};
  EXPECT_EQ(greedy({.repetition_penalty = 2, .presence_penalty = 2}), 1);
}

TEST_P(SamplerTest, TopPAgreesWithAFullSort) {
  std::mt19937 random(1);
  logits.resize(1001);
  for (float& logit : logits) logit = static_cast<float>(random() % 40) / 4;
  Tokens ranked(logits.size());
  std::ranges::iota(ranked, 0);
  std::ranges::stable_sort(ranked, std::greater{}, [&](Token token) { return logits[token]; });
  double left = 0;
  for (const float logit : logits) left += 0.55 * std::exp(logit);
  std::set<Token> nucleus;
  for (const Token token : ranked) {
    if (left > 0) nucleus.insert(token);
    left -= std::exp(logits[token]);
  }

  const Tokens drawn = series({.top_p = 0.55}, 3000);
  EXPECT_EQ(std::set(drawn.begin(), drawn.end()), nucleus);
}

TEST_P(SamplerTest, LogitBias) {
  expect_distribution({.logit_bias = {{0, std::log(5.0F)}, {1, -100}}}, {5, 0, 2, 3});
}

TEST_P(SamplerTest, Penalties) {
  const Tokens prompt{0, 0};
  const Tokens output{1, 1, 1};
  sample.prompt = prompt;
  sample.output = output;
  logits = {2, -1, 0};
  expect_distribution({.repetition_penalty = 2}, {std::numbers::e, std::exp(-2), 1});
  logits = {0, 0, 0};
  expect_distribution({.frequency_penalty = 0.5}, {1, std::exp(-1.5), 1});
  expect_distribution({.presence_penalty = 0.5}, {1, std::exp(-0.5), 1});
}

TEST_P(SamplerTest, MaskOverridesAllElse) {
  logits.assign(130, 0);
  const std::vector<uint64_t> mask{0, uint64_t{1} << 63, 2};
  sample.mask = mask;
  const Tokens drawn = series({.logit_bias = {{5, 100}}, .top_k = 3}, 100);
  EXPECT_THAT(std::set(drawn.begin(), drawn.end()), ElementsAre(127, 129));
}

TEST_P(SamplerTest, TheDrawDependsOnSeedAndPosition) {
  const Tokens first = series({.seed = 7}, 64);
  EXPECT_EQ(series({.seed = 7, .top_logprobs = 2}, 64), first);
  EXPECT_NE(series({.seed = 8}, 64), first);
  sample.position = 40;
  EXPECT_EQ(choose({.seed = 7}).token, first[40]);
}

TEST_P(SamplerTest, LogprobsAreTheModelsOwn) {
  for (float& logit : logits) logit += 30;
  const auto near_log = [](float share) { return FloatNear(std::log(share), 1e-5); };
  EXPECT_THAT(
      choose({.logit_bias = {{0, 50}}, .temperature = 0.5, .top_logprobs = 2}),
      FieldsAre(0, near_log(0.1), ElementsAre(FieldsAre(1, near_log(0.4)), FieldsAre(3, near_log(0.3)))));
  EXPECT_THAT(choose({.temperature = 0, .top_logprobs = 0}), FieldsAre(1, near_log(0.4), ElementsAre()));
  EXPECT_EQ(choose({.top_logprobs = 20}).top.size(), 4);
  EXPECT_EQ(choose({.temperature = 0}), SampledToken{.token = 1});
}

TEST_P(SamplerTest, LogitsThatAreNotFiniteStillGiveAToken) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  logits = {std::nanf(""), 1, -infinity, 1};
  expect_distribution({.top_p = 0.9}, {0, 1, 0, 1});
  logits = {0, infinity, std::nanf("")};
  expect_distribution({}, {0, 1, 0});
  logits.assign(3, std::nanf(""));
  const std::vector<uint64_t> mask{0b100};
  sample.mask = mask;
  EXPECT_EQ(choose({.top_logprobs = 1}).token, 2);
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, SamplerTest, testing::ValuesIn(kernels_to_test()),
                         name_of_kernels);

}  // namespace reprise::cpu
