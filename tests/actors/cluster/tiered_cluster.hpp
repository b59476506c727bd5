#pragma once

#include <gmock/gmock.h>

#include "actors/router/placement/baseline_policies.hpp"
#include "actors/shard/memory_disk.hpp"
#include "actors/shard/shard.hpp"
#include "schema/tuning.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise::tiered {

inline std::string call_on(const std::string& prompt, const std::string& more = {}) {
  return fmt::format(R"({{"prompt": "{}", "max_tokens": 8, "temperature": 0, "ignore_eos": true{}}})", prompt,
                     more);
}

/// 100 full blocks, and one more token.
inline std::string prompt_of(char letter) {
  std::string prompt(1601, letter);
  return prompt;
}

inline std::string cold_text(const std::string& body) {
  return SimulatedServer().complete(body)->text();
}

inline std::vector<BlockKey> keys_of(const std::string& prompt) {
  std::vector<BlockKey> keys;
  extend_keys(keys, root_key("", ""), Tokens(prompt.begin(), prompt.end()), tuning::block_tokens);
  return keys;
}

/// A cluster to which each test adds workers and shards.
class TieredCluster : public testing::Test, public SimulatedCluster {
 protected:
  void start_front(const PolicyMaker& policy = [] { return std::make_unique<LeastCost>(); }) {
    start("front",
          {gateway(), session_host(), {{"router", "router"}, [policy] { return make_router(policy); }}});
  }

  /// Calls go to the workers in turn, and their blocks follow them.
  void start_alternating_front() {
    start_front([] { return make_round_robin(true); });
  }

  void start_worker(const std::string& name, const TimedOptions& engine = {},
                    const WorkerOptions& options = {}) {
    start(name, {worker(name, engine, options)});
    settle();
  }

  void start_shard(const std::string& name, size_t ram_bytes, const std::shared_ptr<Disk>& disk = nullptr) {
    start(name, {{{"shard", name}, [=] { return make_shard(ram_bytes, disk); }}});
    settle();
  }

  /// A new worker in place of the old, once that has written what it had to.
  void replace_worker(const std::string& name, const TimedOptions& engine = {},
                      const WorkerOptions& options = {}) {
    scheduler.run_for(std::chrono::seconds(1));
    kill(name);
    start_worker(name, engine, options);
  }

  /// Expects the text that an idle server with no cache gives.
  Client ask(const std::string& body) {
    const Time start = scheduler.now();
    Client client = complete(body);
    took = scheduler.now() - start;
    EXPECT_TRUE(client->succeeded()) << client->body;
    EXPECT_EQ(client->text(), cold_text(body));
    return client;
  }

  static int64_t from(Tier tier, const Client& client) {
    return client->last().at("reprise").at("cached").at(to_string(tier)).as_int();
  }

  double settled(const std::string& name) {
    scheduler.run_for(std::chrono::seconds(1));
    return metric("reprise_" + name);
  }

  void TearDown() override {
    scheduler.run_for(std::chrono::seconds(30));
    EXPECT_EQ(metric("reprise_worker_claimed_pages"), 0);
  }

  static constexpr size_t ample_bytes = 64 << 20;
  const std::string body = call_on(prompt_of('a'));
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>(ample_bytes, defer());
  Duration took{};
};

}  // namespace reprise::tiered
