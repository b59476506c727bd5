#include "schema/job_wire.hpp"
#include "tests/actors/cluster/tiered_cluster.hpp"
#include "tests/support/scripted_actor.hpp"

namespace reprise::tiered {
namespace {

using namespace std::chrono_literals;

using Routing = TieredCluster;

TEST_F(Routing, ForksOfAColdContextComputeItOnceAndUseEveryWorker) {
  start_front();
  start("second", {router("second")});
  for (const char* name : {"a", "b", "c", "d"}) start_worker(name);
  std::vector<Client> forks;
  for (char letter = 'A'; letter < 'Q'; ++letter)
    forks.push_back(post("/v1/completions", call_on(std::string(8000, 's') + std::string(300, letter),
                                                    fmt::format(R"(, "user": "{}")", letter))));
  std::set<std::string> workers;
  for (const Client& fork : forks) workers.insert(await(fork)->worker());
  EXPECT_EQ(workers.size(), 4U);
  EXPECT_NEAR(settled("worker_computed_prompt_tokens_total"), 8000 + 16 * 300, 150);
}

TEST_F(Routing, NewSessionsOfOneSystemPromptSpreadAndThenStayPut) {
  start_front();
  for (const char* name : {"a", "b", "c", "d"}) start_worker(name, {.kv_tokens = 65'536});
  for (const bool at_once : {true, false}) {
    const auto turn = [&](int session, const char* more) {
      return post("/v1/chat/completions",
                  fmt::format(R"({{"max_tokens": 8, "messages": [{{"role": "system", "content": "{}"}},
          {{"role": "user", "content": "Question {} of the day, which is long enough to fill a block"}}{}]}})",
                              std::string(2000, at_once ? 'S' : 'T'), session, more));
    };
    std::vector<Client> firsts;
    firsts.reserve(40);
    for (int session = 0; session < 40; ++session)
      firsts.push_back(at_once ? turn(session, "") : await(turn(session, "")));
    std::map<std::string, int> sessions;
    for (const Client& first : firsts) EXPECT_LE(++sessions[await(first)->worker()], 15);
    for (int session = 0; session < 40; ++session) {
      const auto next = await(turn(
          session, R"(, {"role": "assistant", "content": "Yes"}, {"role": "user", "content": "Go on"})"));
      EXPECT_EQ(next->worker(), firsts[session]->worker());
    }
    scheduler.run_for(5min);
  }
}

TEST_F(Routing, AnyActorCanHaveAPrefixBroughtToAWorker) {
  start_alternating_front();
  for (const char* name : {"a", "b"}) start_worker(name);
  const std::string other = ask(body)->worker() == "a" ? "b" : "a";
  ScriptedActor::Record record;
  const auto prefetch = [&](const std::string& worker) {
    std::optional<Result<ByTier<uint32_t>>> outcome;
    ScriptedActor::start_on(node("front"), record, [&](ScriptedActor& scripted) {
      const auto keys = keys_of(prompt_of('a') + prompt_of('n'));
      const Message question = Message::of<wire::Prefetch>([&](auto out) {
        out.setModel("toy");
        out.setWorker(wire::text(worker));
        wire::write(out.initKeys(keys.size()), keys);
      });
      scripted.request<wire::Prefetched>(
          scripted.members("router").front().address, question, 1s, [&](const auto& done) {
            outcome = done.transform(
                [](auto brought) { return wire::read_by_tier<uint32_t>(brought.getCachedTokens()); });
          });
    });
    scheduler.run_for(2s);
    return *outcome;
  };
  EXPECT_THAT(prefetch("nobody").error().what(), testing::HasSubstr("no worker named"));
  EXPECT_EQ(prefetch(other).value()[Tier::peer], 1600U);
  EXPECT_EQ(prefetch("").value()[Tier::device], 1600U);
  const auto second = ask(body);
  EXPECT_EQ(second->worker(), other);
  EXPECT_EQ(from(Tier::device, second), 1600);
}

TEST_F(Routing, AStreamCountsAsLoadUntilItEnds) {
  start_front();
  start_worker("a");
  for (int stream = 0; stream < 5; ++stream)
    post("/v1/completions", R"({"prompt": "x", "max_tokens": 540, "stream": true, "ignore_eos": true})");
  EXPECT_EQ(settled("worker_sequences"), 5);
  scheduler.run_for(2s);
  EXPECT_EQ(settled("worker_sequences"), 0);
}

}  // namespace
}  // namespace reprise::tiered
