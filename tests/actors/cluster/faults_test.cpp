#include <gmock/gmock.h>

#include <random>

#include "schema/job_wire.hpp"
#include "schema/limits.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

std::string long_call(int number, bool stream = true) {
  return fmt::format(R"({{"prompt": "{}{}", "max_tokens": 300, "seed": {}, "ignore_eos": true, "stream": {},
                         "stream_options": {{"include_usage": true}}}})",
                     std::string(100, 'p'), number, number, stream);
}

std::string undisturbed_text(const std::string& body) {
  return SimulatedServer().complete(body)->text();
}

/// A gateway, two routers and two workers, each on a node of its own.
class FiveNodes : public SimulatedCluster {
 public:
  explicit FiveNodes(uint64_t seed = 1) : SimulatedCluster(seed) {
    start("front", {gateway(), session_host()});
    for (const std::string& name : others) restart(name);
    settle();
  }

  void restart(const std::string& name) {
    start(name,
          {name.starts_with('r') ? router(name) : worker(name, {.kv_tokens = 2048}, {.max_sequences = 3})});
  }

  void isolate(const std::string& name, bool cut) {
    for (const char* other : {"front", "r0", "r1", "w0", "w1"}) {
      if (other != name) cut ? network.partition(name, other) : network.heal(name, other);
    }
  }

  const std::vector<std::string> others{"r0", "r1", "w0", "w1"};
};

using Fault = void (*)(FiveNodes&, const std::string&);

class WorkerFault : public testing::TestWithParam<Fault> {};

TEST_P(WorkerFault, AStreamGoesOnElsewhereUnbroken) {
  FiveNodes cluster;
  const std::string victim =
      cluster.complete(long_call(1))->worker();  // It is warm now, and so gets the next.
  const auto client = cluster.post("/v1/completions", long_call(1));
  cluster.scheduler.run_until([&] { return client->documents.size() > 20; }, 1min);
  const Time failed_at = cluster.scheduler.now();
  GetParam()(cluster, victim);

  ASSERT_TRUE(cluster.await(client)->succeeded()) << client->body;
  EXPECT_EQ(client->text(), undisturbed_text(long_call(1)));
  EXPECT_NE(client->worker(), victim);
  EXPECT_LT(cluster.scheduler.now() - failed_at, 3s + 300 * 6ms);
}

TEST_P(WorkerFault, AnEnforcedReplyGoesOnElsewhereUnbroken) {
  // With this seed it opens no reasoning, which a model that talks at random would never close.
  const std::string body =
      R"({"messages": [{"role": "user", "content": "Give me a long list of long words."}],
    "max_tokens": 900, "seed": 3,
    "stream": true, "stream_options": {"include_usage": true},
    "response_format": {"type": "json_schema", "json_schema": {"name": "words", "schema": {
      "type": "array", "minItems": 5, "maxItems": 5,
      "items": {"type": "string", "minLength": 30, "maxLength": 32}}}}})";
  FiveNodes cluster;
  const auto undisturbed = cluster.chat(body);
  const auto client = cluster.post("/v1/chat/completions", body);
  cluster.scheduler.run_until([&] { return client->documents.size() > 20; }, 1min);
  GetParam()(cluster, undisturbed->worker());

  ASSERT_TRUE(cluster.await(client)->succeeded()) << client->body;
  EXPECT_NE(client->worker(), undisturbed->worker());
  EXPECT_EQ(client->text(), undisturbed->text());
  EXPECT_EQ(JsonDocument(client->text()).root().items().size(), 5U);
}

INSTANTIATE_TEST_SUITE_P(
    Kinds, WorkerFault,
    testing::Values(
        +[](FiveNodes& cluster, const std::string& name) { cluster.kill(name); },
        +[](FiveNodes& cluster, const std::string& name) { cluster.network.freeze(name); },
        +[](FiveNodes& cluster, const std::string& name) { cluster.isolate(name, true); },
        // The routers still hear from it.
        +[](FiveNodes& cluster, const std::string& name) { cluster.network.partition(name, "front"); }));

TEST(LinkFault, ACallWaitsForWorkersThatOnlyItsRouterCanReach) {
  FiveNodes cluster;
  for (const char* worker : {"w0", "w1"}) cluster.network.partition(worker, "front");
  const auto early = cluster.post("/v1/completions", long_call(1, false));
  cluster.scheduler.run_for(limits::wait_for_member);
  EXPECT_FALSE(early->complete);
  const auto late = cluster.post("/v1/completions", long_call(2));
  EXPECT_EQ(cluster.await(early)->last().at("error").at("code").as_string(), "no_worker");
  cluster.network.heal("w1", "front");
  EXPECT_EQ(cluster.await(late)->text(), undisturbed_text(long_call(2)));
}

/// A session whose link comes back just after the worker has dropped its job because that link was down.
class LateCreditSender : public Actor {
 public:
  explicit LateCreditSender(int& rejections) : rejections_(rejections) {}

 private:
  void start() override {
    on(&LateCreditSender::on_rejected);
    const Address worker = members(role::worker).front().address;
    const Job job{
        .session = self(), .tokens = {1, 2}, .prompt_tokens = 2, .max_tokens = 9, .credit_tokens = 9};
    send(worker, Message::of<wire::Generate>([&](auto out) { wire::write(out, job); }));
    after(1ms, [this, worker] {
      send(worker, Message::of<wire::Cancel>());
      send(worker, Message::of<wire::Credit>());
    });
  }

  void on_rejected(wire::Rejected::Reader /*rejected*/) { ++rejections_; }

  int& rejections_;
};

TEST(LinkFault, AWorkerRejectsAJobThatItDroppedInMidStep) {
  int rejections = 0;
  SimulatedServer server;
  server.runtime.spawn(std::make_unique<LateCreditSender>(rejections));
  server.scheduler.run_for(1s);
  EXPECT_EQ(rejections, 1);
}

TEST(RouterFault, QueuedCallsMoveToTheOtherRouterAndWaitForOneToReturn) {
  FiveNodes cluster;
  std::vector<Simulation::Client> clients;
  clients.reserve(20);
  for (int number = 0; number < 20; ++number)
    clients.push_back(cluster.post("/v1/completions", long_call(number)));
  cluster.scheduler.run_for(200ms);
  cluster.kill("r0");
  cluster.scheduler.run_for(2s);
  cluster.kill("r1");
  cluster.scheduler.run_for(5s);
  EXPECT_LT(std::ranges::count(clients, true, &FakeClient::complete), 20);
  cluster.restart("r0");
  for (int number = 0; number < 20; ++number) {
    EXPECT_EQ(cluster.await(clients[number])->text(), undisturbed_text(long_call(number)));
  }
}

enum class ScheduledFault { kill, freeze, isolation, one_cut_link, damaged_packet };

void inject_and_recover(FiveNodes& cluster, ScheduledFault kind, std::mt19937_64& random) {
  const std::string victim = cluster.others[random() % 4];
  const char* other_kind = victim.starts_with('r') ? "w0" : "r0";
  const std::string neighbour = random() % 2 == 0 ? "front" : other_kind;
  if (kind == ScheduledFault::kill) cluster.kill(victim);
  if (kind == ScheduledFault::freeze) cluster.network.freeze(victim);
  if (kind == ScheduledFault::isolation) cluster.isolate(victim, true);
  if (kind == ScheduledFault::one_cut_link) cluster.network.partition(victim, neighbour);
  if (kind == ScheduledFault::damaged_packet) cluster.network.corrupt_next_packet(victim, neighbour);
  cluster.scheduler.run_for(1ms * (random() % 6000));
  if (kind == ScheduledFault::kill) cluster.restart(victim);
  if (kind == ScheduledFault::freeze) cluster.network.thaw(victim);
  cluster.isolate(victim, false);
  cluster.scheduler.run_for(1ms * (random() % 2000));
}

TEST(SeededCluster, EveryCallEndsOnceWithItsUndisturbedTextUnderAnyFaultOfOneNode) {
  std::array<int, 5> faults_under_load{};
  for (uint64_t seed = 1; seed <= 25 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    FiveNodes cluster(seed);
    std::vector<std::pair<std::string, Simulation::Client>> calls;
    for (int round = 0; round < 4; ++round) {
      for (int call = 0; call < 3; ++call) {
        const std::string body = long_call(static_cast<int>(random() % 8), random() % 2 == 0);
        calls.emplace_back(body, cluster.post("/v1/completions", body));
        cluster.scheduler.run_for(100us * (random() % 20));
      }
      cluster.scheduler.run_for(1ms * (random() % 2) * (random() % 500));

      const size_t fault = random() % faults_under_load.size();
      faults_under_load.at(fault) += calls.back().second->complete ? 0 : 1;
      inject_and_recover(cluster, static_cast<ScheduledFault>(fault), random);
    }

    for (const auto& [body, client] : calls) {
      ASSERT_TRUE(cluster.await(client)->succeeded()) << client->body;
      static std::map<std::string, std::string> expected;
      if (!expected.contains(body)) expected[body] = undisturbed_text(body);
      EXPECT_EQ(client->text(), expected[body]);
    }
    cluster.scheduler.run_for(10s);
    EXPECT_EQ(cluster.metric("reprise_worker_pages"), 2 * 128);
    EXPECT_EQ(cluster.metric("reprise_worker_claimed_pages"), 0);
    EXPECT_EQ(cluster.metric("reprise_active_flows"), 0);
  }
  EXPECT_THAT(faults_under_load, testing::Each(testing::Gt(5)));
}

TEST(SeveralModels, ACallGoesToItsModelEvenOneThatJoinedLater) {
  FiveNodes cluster;
  const auto ask = [&](const char* model) {
    return cluster.complete(fmt::format(R"({{"model": "{}", "prompt": "a"}})", model));
  };
  EXPECT_TRUE(ask("anything")->succeeded());
  cluster.start("late", {cluster.worker("late", {}, {}, "other")}, {"w1"});
  cluster.settle();
  EXPECT_EQ(ask("other")->worker(), "late");
  EXPECT_NE(ask("toy")->worker(), "late");
  EXPECT_EQ(ask("anything")->status, 404U);

  cluster.kill("late");
  EXPECT_EQ(ask("other")->last().at("error").at("code").as_string(), "no_worker");
}

}  // namespace
}  // namespace reprise
