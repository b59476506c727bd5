#include <gmock/gmock.h>

#include "tests/support/simulated_cluster.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

/// With 4,001 tokens, its prompt takes about half a second in eight steps.
std::string question(char letter, size_t tokens = 4001, int reply_tokens = 8) {
  return fmt::format(R"({{"prompt": "{}", "max_tokens": {}, "temperature": 0, "ignore_eos": true}})",
                     std::string(tokens, letter), reply_tokens);
}

class Disaggregation : public testing::Test, public SimulatedCluster {
 protected:
  void SetUp() override {
    start("front", {gateway(), session_host(), router("router")});
    start_worker("prefill", WorkerRole::prefill);
    start_worker("decode", WorkerRole::decode);
  }

  void TearDown() override {
    scheduler.run_for(30s);
    EXPECT_EQ(metric("reprise_worker_claimed_pages"), 0);
  }

  void start_worker(const std::string& name, WorkerRole role, const std::string& weights = {}) {
    start(name, {worker(name, {.weights = weights, .kv_tokens = 65'536}, {.role = role})});
    settle();
  }

  Client begin(const std::string& body) { return post("/v1/completions", body); }

  /// Expects the text that one idle worker gives.
  Client finish(const Client& client, const std::string& body) {
    EXPECT_TRUE(await(client)->succeeded()) << client->body;
    EXPECT_EQ(client->text(), SimulatedServer().complete(body)->text());
    return client;
  }

  Client ask(const std::string& body) { return finish(begin(body), body); }

  double total(const std::string& name) {
    scheduler.run_for(10ms);
    return metric("reprise_worker_" + name + "_total");
  }

  /// A reply's inter-token latencies while a long uncached prompt comes every 0.7 s, shortest first.
  std::vector<Duration> inter_token_latencies(int prompts) {
    const Client reader =
        begin(R"({"prompt": "x", "max_tokens": 1000, "ignore_eos": true, "stream": true, "logprobs": 0})");
    std::vector<Client> others;
    for (int nth = 0; nth < prompts; ++nth)
      scheduler.after(nth * 700ms, [&] { others.push_back(begin(question(next_letter_++, 4010))); });
    std::vector<Duration> gaps;
    while (!reader->complete) {
      const Time last = scheduler.now();
      const size_t received = reader->body.size();
      scheduler.run_until([&] { return reader->body.size() > received || reader->complete; }, 1min);
      if (received > 0) gaps.push_back(scheduler.now() - last);
    }
    for (const Client& other : others) EXPECT_TRUE(await(other)->succeeded());
    std::ranges::sort(gaps);
    return gaps;
  }

  const std::string body = question('a');

 private:
  char next_letter_ = 'A';
};

TEST_F(Disaggregation, ALongColdPromptIsComputedOnOneWorkerAndAnsweredOnTheOther) {
  const Client client = ask(body);
  EXPECT_EQ(client->worker(), "decode");
  EXPECT_EQ(client->cached_tokens(), 0) << "somebody computed them for this call";
  EXPECT_EQ(total("delegated_tokens"), 4000);
  EXPECT_EQ(total("computed_prompt_tokens"), 4001 + 1);
  EXPECT_EQ(total("generated_tokens"), 8);

  const Client explained =
      await(send({"GET", "/reprise/calls/" + std::string(client->last().at("id").as_string())}));
  const Json call = explained->last().at("calls").items().at(0);
  EXPECT_EQ(call.at("route").at("prefiller").as_string(), "prefill");
  EXPECT_GT(call.at("cost").at("device_s").as_number(), 0.5);
}

TEST_F(Disaggregation, BlocksCrossWhileLaterOnesAreComputed) {
  const Client client = begin(body);
  scheduler.run_for(300ms);
  EXPECT_THAT(total("delegated_tokens"), testing::AllOf(testing::Gt(1000), testing::Lt(3000)));
  finish(client, body);
}

TEST_F(Disaggregation, ShortAndWarmPromptsSkipRemotePrefill) {
  EXPECT_EQ(ask(question('s', 500))->worker(), "decode");
  EXPECT_EQ(total("delegated_tokens"), 0);
  ask(body);
  EXPECT_EQ(ask(question('a', 4400))->cached_tokens(), 4000);
  EXPECT_EQ(total("delegated_tokens"), 4000);
}

TEST_F(Disaggregation, ThePrefillerFetchesWhatIsCachedOfAPrompt) {
  ask(question('a', 481));
  EXPECT_EQ(ask(body)->cached_tokens(), 480);
  EXPECT_EQ(total("computed_prompt_tokens"), 481 + (4001 - 480) + 1);
}

TEST_F(Disaggregation, InterTokenLatencyHoldsAmongLongPrompts) {
  const Duration idle = inter_token_latencies(0).back();
  EXPECT_LT(inter_token_latencies(7).back(), idle * 3 / 2);
  EXPECT_EQ(total("delegated_tokens"), 7 * 4000);

  kill("prefill");
  kill("decode");
  start_worker("mixed", WorkerRole::mixed);
  EXPECT_GT(inter_token_latencies(7).back(), idle * 4);
}

TEST_F(Disaggregation, AWarmTurnAtDepthDoesNotCrawlBesideAReply) {
  kill("decode");
  const TimedOptions engine{.kv_tokens = 65'536, .decode_attention_cost = Seconds(2e-6)};
  start("deep", {worker("deep", engine, {.role = WorkerRole::decode})});
  settle();
  ask(question('a', 4001, 100));
  const Client reader = begin(question('r', 1, 1000));
  scheduler.run_for(1s);
  const Time asked = scheduler.now();
  ask(question('a', 4200, 1));
  EXPECT_LT(scheduler.now() - asked, 300ms) << "a token in each step would take over 2 s";
  await(reader);
}

TEST_F(Disaggregation, AnInteractivePromptGoesPastABacklogOfBatchWork) {
  ask(body);
  std::vector<Client> backlog;
  for (char letter = 'b'; letter < 'e'; ++letter)
    backlog.push_back(
        send({"POST", "/v1/completions", {{"x-reprise-class", "batch"}}, question(letter, 12'001)}));
  scheduler.run_for(100ms);
  const Client interactive = ask(question('p', 1001));
  const Client explained =
      await(send({"GET", "/reprise/calls/" + std::string(interactive->last().at("id").as_string())}));
  EXPECT_TRUE(explained->last().at("calls").items().at(0).at("route").find("prefiller"));
  for (const Client& client : backlog) await(client);
}

TEST_F(Disaggregation, WhenThePrefillerIsLostOnlyTheRestIsComputed) {
  const Client client = begin(body);
  scheduler.run_for(300ms);
  kill("prefill");
  finish(client, body);
  EXPECT_EQ(total("failed_delegations"), 1);
  EXPECT_GT(total("delegated_tokens"), 1000);
  EXPECT_EQ(total("delegated_tokens") + total("computed_prompt_tokens"), 4001);
}

TEST_F(Disaggregation, WhenTheDecoderIsLostThePrefillerAnswers) {
  const Client client = begin(body);
  scheduler.run_for(300ms);
  kill("decode");
  EXPECT_EQ(finish(client, body)->worker(), "prefill");
  EXPECT_LT(total("computed_prompt_tokens"), 4001 + 512);
}

TEST_F(Disaggregation, WorkersThatCannotReachEachOtherStillAnswer) {
  network.partition("prefill", "decode");
  ask(body);
  ask(question('b'));
  EXPECT_EQ(total("delegated_tokens"), 0);
}

TEST_F(Disaggregation, ACallThatEndsStopsItsPrefiller) {
  const Client client = begin(body);
  scheduler.run_for(100ms);
  client->hang_up();
  scheduler.run_for(2s);
  EXPECT_LT(total("computed_prompt_tokens"), 2000);
}

TEST_F(Disaggregation, APrefillerWithOtherWeightsIsNotUsed) {
  kill("prefill");
  start_worker("stranger", WorkerRole::prefill, "other");
  ask(body);
  EXPECT_EQ(total("computed_prompt_tokens"), 4001);
  EXPECT_EQ(total("failed_delegations"), 0);
}

TEST_F(Disaggregation, ADecoderTakesWhatAPrefillerIsTooFarBehindFor) {
  ask(body);
  std::vector<Client> clients;
  for (char letter = 'b'; letter < 'n'; ++letter) clients.push_back(begin(question(letter)));
  for (const Client& client : clients) EXPECT_TRUE(await(client)->succeeded());
  EXPECT_THAT(total("delegated_tokens") / 4000, testing::AllOf(testing::Gt(6), testing::Lt(13)));
}

}  // namespace
}  // namespace reprise
