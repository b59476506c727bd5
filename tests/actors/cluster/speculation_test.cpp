#include <gmock/gmock.h>

#include "tests/support/simulated_server.hpp"

namespace reprise {
namespace {

/// The result of one call on a new server.
struct CallResult {
  CallResult(const TimedOptions& engine, uint32_t draft_tokens, const std::string& path,
             const std::string& body)
      : server({.engine = engine, .draft_tokens = draft_tokens}),
        reply(server.await(server.post(path, body))) {
    EXPECT_TRUE(reply->succeeded()) << reply->body;
  }

  std::string choices() const { return reply->last().at("choices").dump(); }
  double total(const std::string& name) { return server.metric("reprise_worker_" + name + "_total"); }

  SimulatedServer server;
  Simulation::Client reply;
};

constexpr std::string_view repeated_text = "Row, row, row your boat, gently down the stream. ";

TimedOptions repeating_engine() {
  return {
      .script = [](uint32_t position) -> Token { return repeated_text[position % repeated_text.size()]; }};
}

std::string repeat_request(const std::string& more) {
  return fmt::format(R"({{"prompt": "{}", "ignore_eos": true, {}}})", repeated_text, more);
}

TEST(Speculation, ACopyTakesFewSteps) {
  const std::string body = repeat_request(R"("max_tokens": 400)");
  CallResult plain(repeating_engine(), 0, "/v1/completions", body);
  CallResult speculative(repeating_engine(), 15, "/v1/completions", body);
  EXPECT_EQ(speculative.choices(), plain.choices());
  EXPECT_EQ(plain.total("steps"), 400);
  EXPECT_EQ(plain.total("guessed_tokens"), 0);
  EXPECT_LT(speculative.total("steps"), 45);
  EXPECT_EQ(speculative.total("steps") + speculative.total("right_guesses"), 400);
  EXPECT_EQ(speculative.total("generated_tokens"), 400);
}

TEST(Speculation, AReplyEndsWhereItWouldHaveAmongDraftTokens) {
  for (const char* ending : {R"("max_tokens": 23)", R"("max_tokens": 99, "stop": "the")"}) {
    const std::string body = repeat_request(ending);
    CallResult plain(repeating_engine(), 0, "/v1/completions", body);
    CallResult speculative(repeating_engine(), 15, "/v1/completions", body);
    EXPECT_EQ(speculative.choices(), plain.choices());
    EXPECT_EQ(speculative.reply->last().at("usage").dump(), plain.reply->last().at("usage").dump());
    EXPECT_GT(speculative.total("right_guesses"), 10);
  }
}

// Each token depends on every page, so a rejected draft token that stayed in one would show, then or in the
// next call.
TEST(Speculation, RejectedDraftTokensLeaveNoTrace) {
  const TimedOptions engine{.kv_tokens = 512, .sampled_vocabulary_size = 2};
  for (const char* sampling :
       {R"("temperature": 0)", R"("seed": 7, "frequency_penalty": 0.5, "logprobs": 2)"}) {
    const std::string body = fmt::format(R"({{"prompt": [0, 1], "max_tokens": 510, {}}})", sampling);
    CallResult plain(engine, 0, "/v1/completions", body);
    CallResult speculative(engine, 15, "/v1/completions", body);
    EXPECT_EQ(speculative.choices(), plain.choices());
    EXPECT_GT(speculative.total("right_guesses"), 100);
    EXPECT_GT(speculative.total("guessed_tokens"), 2 * speculative.total("right_guesses"));

    std::string next = R"({"max_tokens": 8, "temperature": 0, "prompt": [0, 1)";
    for (const char token : plain.reply->text().substr(0, 490)) next += fmt::format(", {}", int{token});
    next += "]}";
    const auto warm = speculative.server.complete(next);
    EXPECT_EQ(warm->cached_tokens(), 480);
    EXPECT_EQ(warm->text(), CallResult(engine, 0, "/v1/completions", next).reply->text());
  }
}

TEST(Speculation, DraftsKeepToAGrammar) {
  // The first drafts go past the end of the string, and later ones have letters where the grammar allows
  // none.
  const std::string body = R"({"messages": [{"role": "user", "content": "Go."}], "max_tokens": 300,
    "response_format": {"type": "json_schema", "json_schema": {"name": "note", "schema": {"type": "object",
      "properties": {"a": {"type": "string", "pattern": "^[a-z]{70}$"}, "b": {"type": "string", "pattern": "^[a-z]{40}$"}},
      "required": ["a", "b"], "additionalProperties": false}}}})";
  const TimedOptions engine{.script = [](uint32_t /*position*/) -> Token { return 'o'; }};
  CallResult plain(engine, 0, "/v1/chat/completions", body);
  CallResult speculative(engine, 15, "/v1/chat/completions", body);
  EXPECT_EQ(speculative.choices(), plain.choices());
  EXPECT_EQ(speculative.reply->finish_reason(), "stop");
  EXPECT_GT(speculative.total("right_guesses"), 80);
}

TEST(Speculation, StopsDraftingWhereDraftsAreRejected) {
  CallResult speculative({.sampled_vocabulary_size = 20, .token_cost = Seconds(1e-3)}, 15, "/v1/completions",
                         R"({"prompt": "x", "max_tokens": 3000})");
  EXPECT_LT(speculative.total("guessed_tokens"), 100);
}

}  // namespace
}  // namespace reprise
