#include "actors/worker/batch.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "gpu/timed/timed_engine.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::HasSubstr;

Tokens counted(size_t count, Token first = 0) {
  Tokens tokens(count);
  for (Token& token : tokens) token = first++ % 256;
  return tokens;
}

Job job_of(uint64_t number, Tokens prompt, uint32_t max_tokens = 4) {
  const auto prompt_tokens = static_cast<uint32_t>(prompt.size());
  return {.id = {CallId{number}},
          .flow = {.id = number},
          .tokens = std::move(prompt),
          .prompt_tokens = prompt_tokens,
          .max_tokens = max_tokens,
          .credit_tokens = max_tokens};
}

/// A batch over the timed engine, ticked by hand.
class Bench {
 public:
  explicit Bench(const TimedOptions& options = {}, uint32_t max_sequences = 64)
      : engine_(
            make_timed_engine(options, [this](Duration, auto action) { due_.push_back(std::move(action)); })),
        batch(engine_->info(), max_sequences) {}

  bool begin_step() {
    std::optional<Step> step = batch.plan();
    if (!step) return false;
    engine_->submit(*std::move(step),
                    [this](StepResult result) { record(batch.complete(std::move(result))); });
    return true;
  }

  void finish_step() {
    for (; !due_.empty(); due_.pop_front()) due_.front()();
  }

  bool step() {
    const bool ran = begin_step();
    finish_step();
    return ran;
  }

  void run() {
    while (step()) {
    }
  }

 private:
  void record(const std::vector<Delivery>& deliveries) {
    for (const Delivery& delivery : deliveries) {
      const uint64_t number = std::to_underlying(delivery.progress.id.call);
      EXPECT_EQ(delivery.progress.position, output[number].size());
      for (const SampledToken& sampled : delivery.progress.tokens) output[number].push_back(sampled.token);
      last[number] = delivery.progress;
    }
  }

  std::deque<std::function<void()>> due_;
  std::unique_ptr<Engine> engine_;

 public:
  Batch batch;
  std::map<uint64_t, Tokens> output;
  std::map<uint64_t, Progress> last;
};

Tokens alone(const Job& job) {
  Bench bench;
  bench.batch.add(job);
  bench.run();
  return bench.output.begin()->second;
}

TEST(Batch, ASecondTurnReusesThePromptAndTheReply) {
  Bench bench;
  bench.batch.add(job_of(1, counted(40), 30));
  bench.run();
  Tokens longer = counted(40);
  longer.insert(longer.end(), bench.output[1].begin(), bench.output[1].end());
  bench.batch.add(job_of(2, longer));
  bench.run();
  EXPECT_EQ(bench.last[1].cached_tokens, 0U);
  EXPECT_EQ(bench.last[2].cached_tokens, 64U);
  EXPECT_EQ(bench.output[2], alone(job_of(2, longer)));
}

TEST(Batch, AWhollyCachedPromptComputesItsLastBlockAgain) {
  Bench bench;
  for (const uint64_t number : {1, 2}) {
    bench.batch.add(job_of(number, counted(32)));
    bench.run();
  }
  EXPECT_EQ(bench.last[2].cached_tokens, 16U);
  EXPECT_EQ(bench.output[2], bench.output[1]);
}

TEST(Batch, ForksThatArriveTogetherComputeTheirPrefixOnce) {
  Bench bench({.step_tokens = 128});
  for (uint64_t number = 1; number <= 4; ++number) {
    Tokens prompt = counted(1600);
    prompt.insert(prompt.end(), 10, static_cast<Token>(number));
    bench.batch.add(job_of(number, prompt));
  }
  bench.run();
  EXPECT_EQ(bench.batch.load().computed_prompt_tokens, 1600U + 4 * 10);
}

TEST(Batch, ALongPromptHoldsUpNeitherAShortOneNorADecode) {
  Bench bench;
  bench.batch.add(job_of(1, counted(5, 100), 100));
  bench.step();
  bench.batch.add(job_of(2, counted(12'000)));
  bench.step();
  bench.batch.add(job_of(3, counted(20, 50)));
  bench.step();
  bench.step();
  EXPECT_EQ(bench.output[1].size(), 4U);
  EXPECT_TRUE(bench.output[2].empty());
  EXPECT_FALSE(bench.output[3].empty());
  bench.run();
  EXPECT_EQ(bench.output[2].size(), 4U);
}

TEST(Batch, ASequenceEndsAtAStopTokenOrWhenThePoolIsItsOwn) {
  Bench bench({.kv_tokens = 64, .script = [](uint32_t position) { return position; }});
  Job stopping = job_of(1, counted(10), 100);
  stopping.stop_tokens = {12};
  bench.batch.add(stopping);
  bench.batch.add(job_of(2, counted(60), 100));
  bench.run();
  EXPECT_EQ(bench.output[1], (Tokens{10, 11, 12}));
  EXPECT_EQ(bench.last[1].finish, Finish::stop);
  EXPECT_EQ(bench.output[2].size(), 4U);
  EXPECT_EQ(bench.last[2].finish, Finish::length);
}

TEST(Batch, ASequenceWithoutCreditWaitsAndGivesWay) {
  Bench bench({.kv_tokens = 64});
  Job slow = job_of(1, counted(40), 10);
  slow.credit_tokens = 2;
  bench.batch.add(slow);
  bench.run();
  EXPECT_EQ(bench.output[1].size(), 2U);
  bench.batch.add(job_of(2, counted(50, 100)));
  bench.run();
  EXPECT_EQ(bench.output[2].size(), 4U);
  bench.batch.find(slow.id)->credit(10);
  bench.run();
  EXPECT_EQ(bench.output[1], alone(job_of(1, counted(40), 10)));
}

TEST(Batch, PagesInAStepStayPinnedUntilItCompletes) {
  Bench bench;
  bench.batch.add(job_of(1, counted(40)));
  bench.begin_step();
  bench.batch.cancel({CallId{1}});
  EXPECT_EQ(bench.batch.pool().pinned(), 3U);
  bench.finish_step();
  EXPECT_EQ(bench.batch.pool().pinned(), 0U);
  EXPECT_TRUE(bench.output.empty());
}

TEST(Batch, ACancelThatCameFirstIsRemembered) {
  Bench bench;
  bench.batch.cancel({CallId{1}});
  bench.batch.add(job_of(1, counted(40)));
  EXPECT_FALSE(bench.step());
}

TEST(Batch, RefusesWhatTheEngineCannotRun) {
  Bench bench({.kv_tokens = 512});
  EXPECT_THAT(error_of([&] { bench.batch.add(job_of(1, counted(600))); }),
              HasSubstr("prompt is too long: 600 tokens"));
  EXPECT_THAT(error_of([&] { bench.batch.add(job_of(1, {1, 256})); }), HasSubstr("token id 256"));
  EXPECT_THAT(error_of([&] { bench.batch.add(job_of(1, {})); }), HasSubstr("lengths"));
  Job absurd = job_of(1, {1});
  absurd.sampling.min_p = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT(error_of([&] { bench.batch.add(absurd); }), HasSubstr("min_p must be from 0 to 1"));
  EXPECT_EQ(bench.batch.load().sequences, 0U);
}

TEST(Batch, RandomTrafficInATinyPoolGivesTheSameTokensAndLeaksNothing) {
  uint64_t preemptions = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    const auto up_to = [&](uint32_t most) { return 1 + static_cast<uint32_t>(random() % most); };
    Bench bench({.kv_tokens = 256, .step_tokens = 8 + up_to(64)}, up_to(8));
    std::map<uint64_t, Job> kept;
    for (uint64_t number = 1; number <= 30; ++number) {
      Tokens prompt = counted(up_to(100), up_to(3));
      prompt.push_back(up_to(200));
      bench.batch.add(kept[number] = job_of(number, prompt, up_to(100)));
      for (uint32_t steps = up_to(10); steps > 0; --steps) bench.step();
      bench.begin_step();
      if (const uint64_t victim = up_to(100); kept.erase(victim) > 0) bench.batch.cancel({CallId{victim}});
      bench.finish_step();
    }
    bench.run();
    for (const auto& [number, job] : kept) ASSERT_EQ(bench.output[number], alone(job)) << "job " << number;
    ASSERT_EQ(bench.batch.pool().pinned(), 0U);
    ASSERT_EQ(bench.batch.load().sequences, 0U);
    preemptions += bench.batch.load().preemptions;
  }
  EXPECT_GT(preemptions, 100U);
}

}  // namespace
}  // namespace reprise
