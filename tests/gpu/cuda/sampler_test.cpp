#include "gpu/cuda/sampler.hpp"

#include <limits>
#include <random>

#include "gpu/cpu/sampler.hpp"
#include "tests/gpu/cuda/gpu_test.hpp"

namespace reprise {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Some logits, and all that choosing from them takes.
struct SamplerCase {
  std::vector<float> logits;
  Sampling sampling;
  Tokens prompt;
  Tokens output;
  std::vector<uint64_t> mask;
};

/// tests/gpu/sampler_test.cpp holds the CPU's sampler to the rules, and this holds the GPU's to the CPU's.
void expect_as_on_cpu(std::vector<SamplerCase> cases) {
  cuda::use_gpu(first_gpu());
  const auto count = static_cast<uint32_t>(cases.size());
  const auto vocabulary = static_cast<uint32_t>(cases.front().logits.size());
  const cuda::Stream stream;
  const cuda::Activations logits(stream, count, vocabulary, Precision::full);
  const cuda::Buffer staged(cuda::Place::pinned_host, sizeof(float) * count * vocabulary);
  std::vector<TokenBatch::Sample> samples;
  for (uint32_t row = 0; row < count; ++row) {
    const SamplerCase& one = cases[row];
    samples.push_back({row, row, 5 + row, &one.sampling, one.prompt, one.output, one.mask});
    float* values = staged.as<float>() + size_t{row} * vocabulary;
    std::ranges::copy(one.logits, values);
    stream.copy(logits.first<float>(count)[row], values, sizeof(float) * vocabulary);
  }

  cuda::Sampler sampler(stream, count, vocabulary);
  cuda::Upload upload;
  sampler.plan(samples, upload);
  upload.send(stream);
  const std::vector<SampledToken> tokens = sampler.sample(upload, logits);

  for (uint32_t row = 0; row < count; ++row) {
    SCOPED_TRACE(testing::Message() << "case " << row << " of a vocabulary of " << vocabulary);
    const SampledToken expected =
        cpu::sample_token(cpu::supported_kernels().front(), samples[row], cases[row].logits);
    const auto near = [](float left, float right) { return left == right || std::abs(left - right) < 1e-4; };
    EXPECT_EQ(tokens[row].token, expected.token);
    EXPECT_PRED2(near, tokens[row].logprob, expected.logprob);
    EXPECT_TRUE(
        std::ranges::equal(tokens[row].top, expected.top, [&](const Logprob& left, const Logprob& right) {
          return left.token == right.token && near(left.logprob, right.logprob);
        }));
  }
}

/// Each field is set in about half of the cases. Many logits are equal.
SamplerCase random_case(uint32_t vocabulary, std::mt19937_64& random) {
  const auto maybe = [&] { return random() % 2 == 0; };
  const auto between = [&](float min, float max) {
    return min + (max - min) * static_cast<float>(random() % 1000) / 1000;
  };
  const auto any_token = [&] { return static_cast<Token>(random() % vocabulary); };

  SamplerCase made{.sampling = {.temperature = random() % 5 == 0 ? 0 : between(0.3F, 2), .seed = random()}};
  for (uint32_t token = 0; token < vocabulary; ++token)
    made.logits.push_back(std::round(between(-24, 24)) / 4);
  Sampling& sampling = made.sampling;
  if (maybe()) sampling.top_k = 1 + (maybe() ? random() % 50 : any_token());
  if (maybe()) sampling.top_p = between(0, 1);
  if (maybe()) sampling.min_p = between(0, 0.5F);
  if (maybe()) sampling.top_logprobs = random() % 21;
  if (maybe()) sampling.logit_bias = {{any_token(), 5}, {0, 4}, {any_token(), -100}, {0, 3}};
  if (maybe()) sampling.repetition_penalty = between(0.5F, 2);
  if (maybe()) sampling.frequency_penalty = std::round(between(-4, 4)) / 4;
  if (maybe()) sampling.presence_penalty = std::round(between(-8, 8)) / 4;
  for (int i = 0; i < 150 && sampling.needs_history(); ++i)
    (maybe() ? made.prompt : made.output).push_back(any_token());
  if (maybe()) {
    for (uint32_t token = 0; token < vocabulary; token += 64) made.mask.push_back(random());
  }
  return made;
}

TEST(CudaSampler, ChoosesAsTheCpuDoesWithEveryMixtureOfFields) {
  std::mt19937_64 random(3);
  // One token; fewer than a warp has threads; several warps; and more than the largest block takes at once.
  for (const auto& [vocabulary, count] : {std::pair{1U, 8}, {5, 100}, {203, 200}, {1001, 40}, {9001, 6}}) {
    std::vector<SamplerCase> cases;
    cases.reserve(count);
    for (int i = 0; i < count; ++i) cases.push_back(random_case(vocabulary, random));
    expect_as_on_cpu(std::move(cases));
  }
}

TEST(CudaSampler, ChoosesAsTheCpuDoesAtTheExtremes) {
  const float nan = std::nanf("");
  std::vector<SamplerCase> cases;
  for (const std::vector<float>& logits : {std::vector{nan, 1.0F, -infinity, 1.0F},
                                           {0, infinity, nan, 2},
                                           {nan, nan, nan, nan},
                                           {-0.0F, 0, -1, 0},
                                           {-3e38F, 3e38F, 0, 3e38F}}) {
    for (const Sampling& sampling : {Sampling{.top_logprobs = 9},
                                     {.temperature = 0},
                                     {.temperature = 1e-44F},
                                     {.top_k = 3, .top_p = 0.9F},
                                     {.top_p = 0},
                                     {.min_p = 1}}) {
      for (const std::vector<uint64_t>& mask : {std::vector<uint64_t>{}, {0b1100}, {0}}) {
        cases.push_back({.logits = logits, .sampling = sampling, .mask = mask});
      }
    }
  }
  expect_as_on_cpu(std::move(cases));
}

}  // namespace
}  // namespace reprise
