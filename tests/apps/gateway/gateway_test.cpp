#include <gmock/gmock.h>

#include "schema/job.capnp.h"
#include "schema/limits.hpp"
#include "tests/support/simulated_server.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// A server whose reply to the one-token prompt "?" is `bytes`, and then the end of the message.
ServerShape replying_with(const std::string& bytes) {
  return {.engine = {.script = [bytes](uint32_t position) -> Token {
            return position <= bytes.size() ? static_cast<unsigned char>(bytes[position - 1])
                                            : toy::end_of_message;
          }}};
}

std::string chat_body(const std::string& messages, const std::string& more = "") {
  return fmt::format(R"({{"messages": [{}], "temperature": 0, "max_tokens": 8, "ignore_eos": true{}}})",
                     messages, more);
}

std::string message_json(const char* role, const std::string& content) {
  return fmt::format(R"({{"role": "{}", "content": "{}"}})", role, content);
}

struct TextCase {
  std::string generated;
  std::string fields;
  std::string text;
  std::string finish_reason;
};

TEST(Gateway, StreamedAndWholeRepliesHaveTheSameRightText) {
  for (const TextCase& each :
       std::vector<TextCase>{{"€ 🙂", "", "€ 🙂", "stop"},
                             {"A\x85"
                              "B",
                              "", "A\uFFFDB", "stop"},
                             {"go HALTx", R"("stop": ["HALT"],)", "go ", "stop"},
                             {"HAM", R"("stop": "HALT",)", "HAM", "stop"},
                             {"HALT", R"("stop": "HALT", "max_tokens": 2,)", "HA", "length"},
                             {"abc", R"("stop_token_ids": [99],)", "ab", "stop"},
                             {"ab", R"("echo": true,)", "?ab", "stop"}}) {
    SimulatedServer server(replying_with(each.generated));
    for (const bool stream : {false, true}) {
      const auto client =
          server.complete(fmt::format(R"({{{} "prompt": "?", "stream": {}}})", each.fields, stream));
      EXPECT_EQ(client->text(), each.text);
      EXPECT_EQ(client->finish_reason(), each.finish_reason);
      EXPECT_EQ(client->body.ends_with("data: [DONE]\n\n"), stream);
    }
  }
}

TEST(Gateway, AStopStringEndsTheWorkersJobToo) {
  SimulatedServer server(replying_with("go HALT" + std::string(1000, 'x')));
  server.complete(R"({"prompt": "?", "stop": "HALT", "max_tokens": 1000})");
  server.scheduler.run_for(1min);
  EXPECT_LE(server.metric("reprise_worker_generated_tokens_total"), 8);
}

// The timed engine's reply is a hash of the prompt's tokens, so equal replies mean equal prompts.
TEST(Gateway, EverySpellingOfAConversationGivesTheSamePrompt) {
  SimulatedServer server;
  const auto reply_to = [&](const std::string& question, const std::string& content, const std::string& name,
                            const std::string& result) {
    return server
        .chat(chat_body(fmt::format(
            R"({{"role": "user", "content": {}}},
               {{"role": "assistant", {} "tool_calls": [{{"id": "c1", "type": "function", "function": {{"name": "{}", "arguments": "{{}}"}}}}]}},
               {{"role": "tool", "tool_call_id": "c1", "content": {}}})",
            question, content, name, result)))
        ->text();
  };
  const std::string plain = reply_to(R"("time?")", R"("content": "",)", "now", R"("noon")");
  EXPECT_EQ(reply_to(R"("time?")", R"("content": null,)", "now", R"("noon")"), plain);
  EXPECT_EQ(reply_to(R"("time?")", "", "now", R"("noon")"), plain);
  EXPECT_EQ(
      reply_to(R"([{"type": "text", "text": "time?"}])", "", "now", R"([{"type": "text", "text": "noon"}])"),
      plain);
  EXPECT_NE(reply_to(R"("time?")", "", "then", R"("noon")"), plain);
}

TEST(Gateway, AnOverlongPromptGetsTheCodeThatAgentsKnow) {
  SimulatedServer server({.engine = {.context_tokens = 512}});
  const auto refused =
      server.chat(chat_body(message_json("user", std::string(600, 'a')), R"(, "stream": true)"));
  EXPECT_EQ(refused->status, 400U);
  EXPECT_EQ(refused->last().at("error").at("code").as_string(), "context_length_exceeded");
  EXPECT_THAT(refused->body, HasSubstr("maximum context length is 512 tokens"));
  EXPECT_TRUE(server.chat(chat_body(message_json("user", "short")))->succeeded());
}

TEST(Gateway, EachConversationReturnsToItsWorkerAndItsSessionWithoutAnId) {
  SimulatedServer server({.workers = 2});
  const std::string system = message_json("system", std::string(2000, 's')) + ",";
  const std::array openings{system + message_json("user", std::string(3000, 'a')),
                            system + message_json("user", std::string(3000, 'b'))};
  const std::array firsts{server.post("/v1/chat/completions", chat_body(openings[0])),
                          server.post("/v1/chat/completions", chat_body(openings[1]))};
  ASSERT_NE(server.await(firsts[0])->worker(), server.await(firsts[1])->worker());

  const double tokenized = server.metric("reprise_tokenized_bytes_total");
  for (const size_t which : {1, 0}) {
    const auto next = server.chat(chat_body(openings.at(which) + "," + message_json("assistant", "ok") + "," +
                                            message_json("user", "more")));
    EXPECT_EQ(next->worker(), firsts.at(which)->worker());
    EXPECT_GE(next->cached_tokens(), 5000);
  }
  EXPECT_LT(server.metric("reprise_tokenized_bytes_total") - tokenized, tokenized / 10);
  EXPECT_EQ(server.metric("reprise_sessions"), 2);
}

TEST(Gateway, ASaltKeepsCachesApart) {
  SimulatedServer server;
  const auto cached_with = [&](const std::string& salt) {
    return server
        .chat(chat_body(message_json("user", std::string(100, 'a')), R"(, "cache_salt": ")" + salt + '"'))
        ->cached_tokens();
  };
  EXPECT_EQ(cached_with("x"), 0);
  EXPECT_EQ(cached_with("y"), 0);
  EXPECT_EQ(cached_with("x"), 112);
}

TEST(Gateway, ChoicesDifferAndShareTheirPrompt) {
  SimulatedServer server;
  const std::string fields =
      fmt::format(R"("prompt": "{}", "seed": 5, "ignore_eos": true)", std::string(1601, 'a'));
  const auto three = server.complete("{" + fields + R"(, "n": 3})");
  EXPECT_NE(three->text(0), three->text(1));
  EXPECT_NE(three->text(1), three->text(2));
  EXPECT_EQ(three->last().at("usage").at("completion_tokens").as_int(), 48);
  EXPECT_EQ(three->cached_tokens(), 0);
  EXPECT_EQ(server.metric("reprise_worker_computed_prompt_tokens_total"), 1603);
  EXPECT_EQ(server.complete("{" + fields + "}")->text(), three->text(0));
}

std::string endless(size_t prompt_tokens, char letter, bool stream) {
  return fmt::format(R"({{"prompt": "{}", "max_tokens": 4000, "ignore_eos": true, "stream": {}}})",
                     std::string(prompt_tokens, letter), stream);
}

class HangUp : public testing::TestWithParam<bool> {
 protected:
  double work_done() {
    return server.metric("reprise_worker_computed_prompt_tokens_total") +
           server.metric("reprise_worker_generated_tokens_total");
  }

  /// Hangs up, and expects at most `allowance` more tokens of work, and the slot to be free within `step`.
  void expect_prompt_stop(const SimulatedServer::Client& client, double allowance, Duration step) {
    const double before = work_done();
    client->hang_up();
    server.scheduler.run_for(step);
    EXPECT_EQ(server.metric("reprise_worker_sequences"), 0);
    EXPECT_EQ(server.metric("reprise_worker_claimed_pages"), 0);
    EXPECT_EQ(server.metric("reprise_open_calls"), 0);
    EXPECT_LE(work_done() - before, allowance);
    EXPECT_TRUE(server.complete(R"({"prompt": "next"})")->succeeded());
  }

  SimulatedServer server{{.max_sequences = 1}};
};

TEST_P(HangUp, WhileQueued) {
  const auto running = server.post("/v1/completions", endless(10, 'a', GetParam()));
  server.scheduler.run_for(100ms);
  const auto queued = server.post("/v1/completions", endless(5000, 'b', GetParam()));
  server.scheduler.run_for(100ms);
  queued->hang_up();
  EXPECT_TRUE(server.await(running)->succeeded());
  server.scheduler.run_for(1min);
  EXPECT_EQ(server.metric("reprise_worker_computed_prompt_tokens_total"), 10);
}

TEST_P(HangUp, DuringPrefill) {
  const auto client = server.post("/v1/completions", endless(10'000, 'a', GetParam()));
  server.scheduler.run_for(200ms);
  expect_prompt_stop(client, 512, 100ms);
}

TEST_P(HangUp, DuringDecode) {
  const auto client = server.post("/v1/completions", endless(10, 'a', GetParam()));
  server.scheduler.run_for(200ms);
  expect_prompt_stop(client, 1, 6ms);
}

INSTANTIATE_TEST_SUITE_P(StreamedOrNot, HangUp, testing::Bool());

TEST(Gateway, AReaderThatStopsPausesOnlyItsOwnCall) {
  SimulatedServer server({.max_sequences = 1, .engine = {.script = [](uint32_t) { return 'x'; }}});
  const auto slow = server.post("/v1/completions", endless(10, 'a', true));
  slow->reading = false;
  EXPECT_EQ(server.complete(endless(10, 'b', true))->text().size(), 4000U);
  EXPECT_LE(slow->text().size(), limits::unread_deltas + limits::credit_tokens);
  slow->read_on();
  EXPECT_EQ(server.await(slow)->text().size(), 4000U);
}

TEST(Gateway, BadRequestsGetAnErrorThatNamesTheCause) {
  SimulatedServer server;
  const std::string hello = R"("messages": [{"role": "user", "content": "hi"}])";
  for (const auto& [body, error_text] : std::vector<std::pair<std::string, std::string>>{
           {"{", "not valid JSON"},
           {"[]", "must be an object, not an array"},
           {"{}", "messages is required"},
           {R"({"messages": []})", "messages must not be empty"},
           {R"({"messages": [{"role": "king", "content": "hi"}]})", "messages[0].role must be system"},
           {R"({"messages": [{"role": "user", "content": 5}]})", "messages[0].content must be a string"},
           {"{" + hello + R"(, "temperature": "hot"})", "temperature must be a number"},
           {"{" + hello + R"(, "top_p": 2})", "top_p must be from 0 to 1"},
           {"{" + hello + R"(, "max_tokens": 0})", "max_tokens must be from 1"},
           {"{" + hello + R"(, "n": 1.5})", "n must be an integer"},
           {"{" + hello + R"(, "stream": "yes"})", "stream must be true or false"},
           {"{" + hello + R"(, "logit_bias": {"a": 1}})", "token ids as keys"},
           {"{" + hello + R"(, "logit_bias": {"999": 1}})", "token id 999"},
           {"{" + hello + R"(, "prompt_logprobs": 5})", "prompt_logprobs is not supported"},
           {"{" + hello + R"(, "cache_salt": ")" + std::string(2000, 's') + "\"}",
            "cache_salt must have at most"},
           {"{" + hello + R"(, "top_logprobs": 2})", "needs logprobs"},
           {"{" + hello + R"(, "tool_choice": "required"})", "there are no tools"},
           {"{" + hello + R"(, "response_format": {"type": "yaml"}})", "response_format.type must be"},
           {"{" + hello + R"(, "stop": ")" + std::string(2000, 's') + "\"}", "stop must have at most"}}) {
    const auto client = server.chat(body);
    EXPECT_EQ(client->status, 400U) << body;
    EXPECT_THAT(client->body, HasSubstr(error_text));
  }
  EXPECT_EQ(server.complete(R"({"prompt": ["a", "a", "a", "a", "a", "a", "a", "a", "a"], "n": 128})")->status,
            400U);
  EXPECT_TRUE(
      server.chat("{" + hello + R"(, "min_tokens": 0, "functions": [], "max_tokens": 1})")->succeeded());
  EXPECT_EQ(server.await(server.send({"GET", "/nowhere"}))->status, 404U);
  EXPECT_EQ(server.await(server.send({"GET", "/v1/completions"}))->status, 405U);
  EXPECT_EQ(server.await(server.send({"GET", "/health"}))->status, 200U);
  EXPECT_EQ(server.metric("reprise_open_calls"), 0);
}

TEST(Gateway, NoActorIsEndedByAnEmptyMessageOfAnyType) {
  SimulatedServer server;
  const std::vector<Member> before = server.runtime.members({});
  for (const Member& member : before) {
    for (const Message& message :
         {Message::of<wire::Generate>(), Message::of<wire::Fetch>(), Message::of<wire::Open>(),
          Message::of<wire::Credit>(), Message::of<wire::Cancel>(), Message::of<wire::Ended>(),
          Message::of<wire::LoadEvent>(), Message::of<wire::BlockEvent>()}) {
      server.runtime.send(member.address, message);
    }
  }
  EXPECT_TRUE(server.chat(chat_body(message_json("user", "hi")))->succeeded());
  EXPECT_TRUE(std::ranges::equal(server.runtime.members({}), before, {}, &Member::address, &Member::address));
}

TEST(Gateway, IdleSessionsAreClosed) {
  SimulatedServer server;
  const size_t before = server.runtime.actor_count();
  server.chat(chat_body(message_json("user", "hi")));
  server.complete(R"({"prompt": "too short to be found again"})");
  server.scheduler.run_for(1s);
  EXPECT_EQ(server.runtime.actor_count(), before + 1);
  server.scheduler.run_for(limits::session_idle + 2min);
  EXPECT_EQ(server.runtime.actor_count(), before);
}

}  // namespace
}  // namespace reprise
