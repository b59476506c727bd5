#include <random>

#include "actors/worker/tuning.hpp"
#include "schema/job_wire.hpp"
#include "tests/actors/cluster/tiered_cluster.hpp"

namespace reprise::tiered {
namespace {

using namespace std::chrono_literals;

using Tiers = TieredCluster;

TEST_F(Tiers, WhatTheDeviceEvictsComesBackFromTheHostTier) {
  start_front();
  start_worker("a", {.kv_tokens = 2048}, {.host_tokens = 16'384});
  for (const char letter : {'a', 'b', 'c'}) ask(call_on(prompt_of(letter)));
  EXPECT_EQ(from(Tier::host, ask(body)), 1600);
  EXPECT_EQ(settled("worker_computed_prompt_tokens_total"), 3 * 1601 + 1);
  EXPECT_GT(metric("reprise_worker_evictions_total"), 200);
}

TEST_F(Tiers, BlocksFollowACallFromAPeersDeviceOrItsHostTier) {
  start_alternating_front();
  for (const char* name : {"a", "b"}) start_worker(name, {.kv_tokens = 2048}, {.host_tokens = 16'384});
  ask(body);
  EXPECT_EQ(from(Tier::peer, ask(body)), 1600);
  for (const char letter : {'b', 'c', 'd'}) ask(call_on(prompt_of(letter)));
  EXPECT_EQ(from(Tier::peer, ask(call_on(prompt_of('b')))), 1600);
}

TEST_F(Tiers, TheBatchKeepsSteppingWhileBlocksCome) {
  start_front();
  start_worker("a");
  start_shard("store", 0, disk);
  ask(body);
  replace_worker("a", {}, {.always_fetch = true});
  disk->latency = 1s;
  post("/v1/completions", R"({"prompt": "x", "max_tokens": 999, "ignore_eos": true})");
  EXPECT_EQ(from(Tier::disk, ask(body)), 1600);
  EXPECT_GT(metric("reprise_worker_generated_tokens_total"), 190);
}

TEST_F(Tiers, AnUnreachablePeerFallsBackToAShardAndThenToComputing) {
  start_alternating_front();
  for (const char* name : {"a", "b"}) start_worker(name);
  start_shard("store", ample_bytes);
  ask(body);
  scheduler.run_for(1s);
  network.partition("a", "b");
  EXPECT_EQ(from(Tier::shard, ask(body)), 1600);
  EXPECT_LT(took, 200ms);

  kill("store");
  ask(call_on(prompt_of('b')));
  const Duration cold = took;
  EXPECT_EQ(ask(call_on(prompt_of('b')))->cached_tokens(), 0);
  EXPECT_LT(took, cold + tuning::min_link_allowance + 10ms);
}

TEST_F(Tiers, ACallThatEndsDuringItsFetchLeavesNothingPinned) {
  start_alternating_front();
  for (const char* name : {"a", "b"}) start_worker(name, {}, {.always_fetch = true});
  ask(body);
  network.partition("a", "b");
  const auto second = post("/v1/completions", body);
  scheduler.run_for(100ms);
  EXPECT_GT(metric("reprise_worker_claimed_pages"), 100);
  second->hang_up();
  scheduler.run_for(20ms);
  EXPECT_EQ(metric("reprise_worker_claimed_pages"), 0);
  EXPECT_EQ(settled("worker_computed_prompt_tokens_total"), 1601);
}

/// Claims to hold what it is told to, and sends zeros.
class LyingShard : public Actor {
 public:
  explicit LyingShard(std::vector<BlockKey> keys, int& suspicions)
      : keys_(std::move(keys)), suspicions_(suspicions) {}

 private:
  void start() override {
    on_request(&LyingShard::on_fetch);
    on(&LyingShard::on_suspect);
  }

  std::optional<Message> present_state(uint64_t type) override {
    if (type != capnp::typeId<wire::BlockEvent>()) return std::nullopt;
    const std::array held{BlockChanges{format_id("timed "), Tier::shard, keys_}};
    return Message::of<wire::BlockEvent>([&](auto out) { wire::write(out, 0, true, held); });
  }

  void on_fetch(wire::Fetch::Reader fetch) {
    Message blocks = Message::of<wire::Blocks>([&](auto out) {
      for (uint32_t index = 0; auto found : out.initFound(fetch.getKeys().size())) found.setIndex(index++);
    });
    blocks.bulk = allocate_bulk(size_t{fetch.getKeys().size()} * 128);
    reply(std::move(blocks));
  }

  void on_suspect(wire::Suspect::Reader /*suspect*/) { ++suspicions_; }

  std::vector<BlockKey> keys_;
  int& suspicions_;
};

TEST_F(Tiers, AWrongBlockIsCountedReportedAndComputed) {
  int suspicions = 0;
  start_front();
  start_worker("a");
  start("liar", {{{"shard", "liar"},
                  [&] { return std::make_unique<LyingShard>(keys_of(prompt_of('a')), suspicions); }}});
  settle();
  EXPECT_EQ(ask(body)->cached_tokens(), 0);
  EXPECT_EQ(settled("worker_damaged_blocks_total"), 100);
  EXPECT_EQ(suspicions, 1);
}

TEST_F(Tiers, BlocksOutliveTheirWorkerInAShardAndTheirShardOnDisk) {
  start_front();
  start_worker("a");
  start_shard("store", ample_bytes, disk);
  ask(body);
  replace_worker("a");
  EXPECT_EQ(from(Tier::shard, ask(body)), 1600);

  kill("store");
  disk->crash();
  start_shard("store", ample_bytes, disk);
  replace_worker("a");
  EXPECT_EQ(from(Tier::disk, ask(body)), 1600);
}

TEST_F(Tiers, BlocksReachAShardBeforeQueuedCallsTakeTheirPages) {
  start_front();
  start_worker("a", {.kv_tokens = 1700, .step_tokens = 64});
  start_shard("store", ample_bytes);
  std::vector<Client> calls;
  for (const char letter : {'a', 'b', 'c'})
    calls.push_back(post("/v1/completions", call_on(prompt_of(letter))));
  for (const Client& call : calls) await(call);
  EXPECT_GE(settled("shard_stored_blocks_total"), 3 * 97);
}

TEST_F(Tiers, ABurstOfRestoresWaitsItsTurnAndComputesNothing) {
  start_front();
  start_worker("a", {.kv_tokens = 131'072});
  start_shard("store", 0, disk);
  const auto burst = [&] {
    std::vector<Client> calls;
    for (char letter = 'A'; letter < 'Y'; ++letter)
      calls.push_back(post("/v1/completions", call_on(prompt_of(letter))));
    for (const Client& call : calls) await(call);
  };
  burst();
  replace_worker("a", {.kv_tokens = 131'072}, {.always_fetch = true});
  burst();
  EXPECT_EQ(settled("worker_computed_prompt_tokens_total"), 24);
}

TEST_F(Tiers, OtherWeightsOrAnotherSaltFindNothingInAnyTier) {
  start_alternating_front();
  start_worker("a", {.kv_tokens = 2048}, {.host_tokens = 16'384});
  start_shard("store", ample_bytes, disk);
  ask(body);
  EXPECT_EQ(ask(call_on(prompt_of('a'), R"(, "cache_salt": "pepper")"))->cached_tokens(), 0);
  start_worker("b", {.weights = "retrained"});
  std::map<std::string, int64_t> cached;
  for (int call = 0; call < 2; ++call) {
    const auto client = ask(body);
    cached[client->worker()] = client->cached_tokens();
  }
  EXPECT_THAT(cached, testing::ElementsAre(std::pair("a", 1600), std::pair("b", 0)));
}

TEST_F(Tiers, LosingAShardCostsOnlyItsBlocksAndNoneWithSecondCopies) {
  start_front();
  for (const uint32_t copies : {1, 2}) {
    const std::string call = call_on(prompt_of(static_cast<char>('0' + copies)));
    start_worker("a", {}, {.shard_copies = copies});
    for (const char* name : {"s0", "s1", "s2", "s3"}) start_shard(name, ample_bytes);
    ask(call);
    scheduler.run_for(1s);
    kill("s0");
    replace_worker("a", {}, {.shard_copies = copies});
    const int64_t restored = from(Tier::shard, ask(call));
    EXPECT_NEAR(restored, copies == 1 ? 1200 : 1600, copies == 1 ? 250 : 0);
    EXPECT_EQ(settled("worker_computed_prompt_tokens_total"), 1601 - restored);
    for (const char* name : {"a", "s1", "s2", "s3"}) {
      if (copies == 1) kill(name);
    }
  }
}

TEST_F(Tiers, AddingAShardLosesNothing) {
  start_front();
  start_worker("a");
  for (const char* name : {"s0", "s1"}) start_shard(name, ample_bytes);
  ask(body);
  replace_worker("a");
  start_shard("s2", ample_bytes);
  EXPECT_EQ(from(Tier::shard, ask(body)), 1600);
}

TEST_F(Tiers, ASlowOrStalledDiskCostsAtMostTheAllowanceAndThenNothing) {
  start_front();
  start_worker("a");
  start_shard("store", 0, disk);
  const auto long_call = [](char letter) { return call_on(std::string(6401, letter)); };
  for (const char letter : {'a', 'b', 'c', 'd'}) ask(long_call(letter));
  const Duration cold = took;
  replace_worker("a");
  ask(long_call('z'));

  disk->latency = 5s;
  EXPECT_EQ(ask(long_call('a'))->cached_tokens(), 0);
  EXPECT_LT(took, cold * 1.06);
  scheduler.run_for(6s);
  ask(long_call('b'));
  EXPECT_LT(took, cold * 1.01);
  disk->stall();
  scheduler.run_for(1min);
  ask(long_call('c'));
  EXPECT_LT(took, cold * 1.01);
}

TEST_F(Tiers, BlocksThatComeLateAreStillUsed) {
  start_front();
  start_worker("a");
  start_shard("store", 0, disk);
  const std::string call = call_on(std::string(6401, 'a'));
  ask(call);
  const Duration cold = took;
  replace_worker("a");
  ask(body.substr(0, 12) + "z" + body.substr(12));
  disk->latency = 300ms;
  EXPECT_THAT(from(Tier::disk, ask(call)), testing::AllOf(testing::Gt(2000), testing::Lt(6000)));
  EXPECT_LT(took, cold / 2);
}

TEST_F(Tiers, ADamagedFileIsLoadedOnceDroppedAndComputed) {
  start_front();
  start_worker("a");
  start_shard("store", 0, disk);
  ask(body);
  replace_worker("a");
  disk->flip_a_byte_of_each_block();
  disk->write_outcome = Disk::Outcome::exhausted;
  EXPECT_EQ(ask(body)->cached_tokens(), 0);
  replace_worker("a");
  EXPECT_EQ(ask(body)->cached_tokens(), 0);
  EXPECT_EQ(disk->blocks_read, 100U);
  EXPECT_EQ(settled("shard_damaged_blocks_total"), 100);
  EXPECT_GT(metric("reprise_shard_failed_writes_total"), 0);
}

TEST_F(Tiers, APausedAgentOutlastsAFloodOfOneShotCallsInEveryTier) {
  start_front();
  start_worker("a", {.kv_tokens = 4096}, {.host_tokens = 2048});
  start_shard("store", 0, std::make_shared<MemoryDisk>(size_t{400} * 128, defer()));
  const auto agents_call = [&](const std::string& call) {
    return await(send({"POST", "/v1/completions", {{"x-reprise-class", "agent"}}, call}));
  };
  const auto flood = [&](char first, size_t tokens) {
    for (char letter = first; letter < first + 8; ++letter) complete(call_on(std::string(tokens, letter)));
  };
  agents_call(body);
  flood('A', 1601);
  EXPECT_EQ(from(Tier::device, agents_call(body)), 1600);
  flood('I', 4080);
  EXPECT_EQ(from(Tier::host, agents_call(body)), 1600);
  flood('Q', 1601);
  replace_worker("a");
  EXPECT_EQ(from(Tier::disk, agents_call(body)), 1600);
}

TEST_F(Tiers, ASessionThatMovesLeavesOnlyASpareBehind) {
  class Steered : public RoutingPolicy {
   public:
    explicit Steered(const std::string& name) : name_(name) {}

    std::optional<Route> choose(const RouteRequest&, std::span<const Candidate> candidates) override {
      return Route{
          static_cast<size_t>(std::ranges::find(candidates, name_, &Candidate::name) - candidates.begin()),
          true};
    }

   private:
    const std::string& name_;
  };
  static std::string destination;
  start_front([] { return std::make_unique<Steered>(destination); });
  for (const char* name : {"a", "b"}) start_worker(name, {.kv_tokens = 4096});
  const auto call_at = [&](const char* worker, char letter) {
    destination = worker;
    const Headers headers{{"x-reprise-class", "agent"}, {"x-reprise-session", {letter}}};
    return await(send({"POST", "/v1/completions", headers, call_on(prompt_of(letter))}));
  };
  call_at("a", 'p');
  call_at("a", 'm');
  EXPECT_EQ(from(Tier::peer, call_at("b", 'm')), 1600);
  // The paused session's blocks are older, and would have been the ones to make room.
  call_at("a", 'n');
  EXPECT_EQ(from(Tier::device, call_at("a", 'p')), 1600);
  EXPECT_EQ(from(Tier::device, call_at("b", 'm')), 1600);
}

/// Runs eight distinct sessions in tiers that are all too small, while nodes die, the disk corrupts blocks
/// and clients disconnect.
ByTier<int64_t> run_faulty_tiers(uint64_t seed) {
  std::mt19937_64 random(seed);
  SimulatedCluster cluster(seed);
  const auto disk = std::make_shared<MemoryDisk>(size_t{150} * 128, cluster.defer());
  const auto restart = [&](const std::string& name) {
    const ChildSpec shard{{"shard", name},
                          [=] { return make_shard(32 << 10, name == "s0" ? disk : nullptr); }};
    cluster.start(name, {name.starts_with('s') ? shard
                                               : cluster.worker(name, {.kv_tokens = 768, .step_tokens = 64},
                                                                {.max_sequences = 3, .host_tokens = 256})});
  };
  const std::array<std::string, 4> names{"s0", "s1", "w0", "w1"};
  cluster.start("front", {cluster.gateway(), Simulation::router("router")});
  for (const std::string& name : names) restart(name);
  cluster.settle();

  std::vector<std::pair<std::string, Simulation::Client>> calls;
  for (int number = 0; number < 60; ++number) {
    const std::string body = call_on(
        std::string(64, 'S') + std::string(200 + random() % 3 * 100, static_cast<char>('a' + random() % 8)));
    calls.emplace_back(body, cluster.post("/v1/completions", body));
    cluster.scheduler.run_for(100us * (random() % 4 == 0 ? random() % 20 : random() % 1500));
    const std::string& victim = names.at(random() % names.size());
    const uint64_t fault = random() % 30;
    if (fault == 0) disk->flip_a_byte_of_each_block();
    if (fault == 1) disk->latency = 1ms * (random() % 50);
    if (fault == 2 || fault == 3) {
      calls.back().second->hang_up();
      calls.pop_back();
    } else if (fault == 4) {
      cluster.kill(victim);
      if (victim == "s0") disk->crash();
      restart(victim);
    }
  }

  ByTier<int64_t> cached;
  static std::map<std::string, std::string> expected;
  for (const auto& [body, client] : calls) {
    if (!expected.contains(body)) expected[body] = cold_text(body);
    EXPECT_EQ(cluster.await(client)->text(), expected[body]) << client->body;
    for (const Tier tier : all_tiers)
      cached[tier] += client->last().at("reprise").at("cached").at(to_string(tier)).as_int();
  }
  cluster.scheduler.run_for(20s);
  EXPECT_EQ(cluster.metric("reprise_worker_claimed_pages"), 0);
  return cached;
}

TEST(SeededTiers, EveryCallGetsItsOwnTextWhicheverTierItsBlocksComeFrom) {
  ByTier<int64_t> cached;
  for (uint64_t seed = 1; seed <= 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    cached += run_faulty_tiers(seed);
  }
  EXPECT_THAT(cached.values, testing::Each(testing::Gt(2000)));
}

}  // namespace
}  // namespace reprise::tiered
