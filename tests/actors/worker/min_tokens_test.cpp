#include <gmock/gmock.h>

#include "actors/text/grammar/grammar_builder.hpp"
#include "tests/actors/worker/batch_harness.hpp"
#include "tests/support/toy_model.hpp"

namespace reprise::batched {
namespace {

/// Its model would stop at every token. Where it may not, it repeats the next token, which makes for drafts.
TimedOptions eager_to_stop(uint32_t step_rounds = 1) {
  return {.step_rounds = step_rounds, .script = [](uint32_t /*position*/) { return Token{7}; }};
}

Job job_owing(uint32_t min_tokens) {
  Job job = job_of(1, Tokens(20, 8), 40);
  job.stop_tokens = {7, 1'000'000};
  job.min_tokens = min_tokens;
  return job;
}

TEST(MinTokens, AStopTokenComesNoSoonerWhateverTheRoundsAndTheDrafts) {
  for (uint32_t min_tokens = 0; min_tokens < 20; ++min_tokens) {
    Tokens expected(min_tokens, 8);
    expected.push_back(7);
    for (const auto& [rounds, draft_tokens] : {std::pair(1U, 0U), {4U, 0U}, {1U, 4U}}) {
      Harness harness(eager_to_stop(rounds), 64, {}, draft_tokens);
      harness.add(job_owing(min_tokens));
      uint32_t steps = 0;
      while (harness.step()) ++steps;
      EXPECT_EQ(harness.output[1], expected);
      EXPECT_EQ(harness.last[1].finish, Finish::stop);
      EXPECT_TRUE(draft_tokens == 0 || min_tokens < 10 || steps < min_tokens) << "drafts are still taken";
    }
  }
}

TEST(MinTokens, AResumedJobCountsTheTokensThatItHas) {
  Job job = job_owing(5);
  job.tokens.insert(job.tokens.end(), 3, 8);
  Harness harness(eager_to_stop());
  harness.output[1] = {8, 8, 8};
  harness.add(job);
  harness.run();
  EXPECT_EQ(harness.output[1], alone(job_owing(5), eager_to_stop()));
}

TEST(MinTokens, AGrammarGoesOnUnlessItCannot) {
  grammar::GrammarBuilder builder;
  const grammar::NodeId start = builder.one_of(
      {{"a", grammar::end}, {"ab", grammar::end}, {"a.", grammar::end}, {"abc", grammar::end}});
  Job job = job_of(1, {1}, 40);
  job.grammar = std::make_shared<const Grammar>(builder.finish(start).value());
  job.stop_tokens = {toy::end_of_message, '.'};
  const auto tokenizer = toy::model()->tokenizer;
  GrammarMatcherCache matchers(tokenizer, tokenizer->size());

  job.min_tokens = 2;
  GrammarMatcher matcher = matchers.make(job, 100);
  matcher.advance('a');
  EXPECT_FALSE(matcher.allows(toy::end_of_message) || matcher.allows('.'));
  matcher.advance('b');
  EXPECT_TRUE(matcher.allows(toy::end_of_message) && matcher.allows('.'));

  job.min_tokens = 9;
  job.tokens = {1, 'a', 'b'};
  matcher = matchers.make(job, 100);
  EXPECT_FALSE(matcher.allows(toy::end_of_message));
  EXPECT_EQ(matcher.advance('c'), Finish::stop);
}

}  // namespace
}  // namespace reprise::batched
