#include <gtest/gtest.h>

#include <random>

#include "tests/support/simulated_server.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

struct Outcome {
  /// Every response, in the order of the requests.
  std::string transcript;
  double preemptions = 0;
  double cached_tokens = 0;
  int hang_ups = 0;
  int crashes_under_load = 0;
};

/// Overlapping calls with shared prefixes on small pools, while clients hang up and actors crash. Every call
/// that is waited for must end once, with the text that it has alone on an idle server.
Outcome run_with_faults(uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto below = [&](uint64_t bound) { return random() % bound; };
  SimulatedServer reference;
  SimulatedServer server(
      {.workers = 3, .max_sequences = 4, .engine = {.kv_tokens = 512, .step_tokens = 64}, .seed = seed});

  Outcome outcome;
  std::vector<std::pair<std::string, SimulatedServer::Client>> calls;
  for (int number = 0; number < 24; ++number) {
    const std::string prompt =
        std::string(below(200), static_cast<char>('a' + below(2))) + std::to_string(below(4));
    const std::string body =
        fmt::format(R"({{"prompt": "{}", "max_tokens": {}, "seed": {}, "n": {}, "stream": {}, "stop": "!"}})",
                    prompt, 1 + below(200), number, 1 + below(2), below(2) == 0);
    calls.emplace_back(body, server.post("/v1/completions", body));
    server.scheduler.run_for(1ms * below(40));

    const uint64_t fault = below(12);
    if (fault == 0) {
      const auto victim = calls.begin() + static_cast<ptrdiff_t>(below(calls.size()));
      victim->second->hang_up();
      calls.erase(victim);
      ++outcome.hang_ups;
    } else if (const auto victims = server.runtime.members(fault == 1 ? "router" : "worker");
               fault < 3 && !victims.empty()) {
      outcome.crashes_under_load += server.metric("reprise_worker_sequences") > 0 ? 1 : 0;
      server.runtime.stop(victims[below(victims.size())].address);
    }
  }

  for (const auto& [body, client] : calls) {
    EXPECT_TRUE(server.await(client)->succeeded()) << client->body;
    const auto expected = reference.complete(body);
    for (const int choice : {0, 1}) {
      EXPECT_EQ(client->text(choice), expected->text(choice));
      EXPECT_EQ(client->finish_reason(choice), expected->finish_reason(choice));
    }
    outcome.transcript += client->body;
  }
  server.scheduler.run_for(1min);
  EXPECT_EQ(server.metric("reprise_worker_sequences"), 0);
  EXPECT_EQ(server.metric("reprise_worker_claimed_pages"), 0);
  EXPECT_EQ(server.metric("reprise_open_calls"), 0);
  outcome.preemptions = server.metric("reprise_worker_preemptions_total");
  outcome.cached_tokens = server.metric("reprise_cached_tokens_total");
  return outcome;
}

TEST(SeededServe, EveryCallEndsOnceWithItsUndisturbedText) {
  Outcome total;
  for (uint64_t seed = 1; seed <= 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Outcome outcome = run_with_faults(seed);
    total.preemptions += outcome.preemptions;
    total.cached_tokens += outcome.cached_tokens;
    total.hang_ups += outcome.hang_ups;
    total.crashes_under_load += outcome.crashes_under_load;
  }
  // The rare paths did run.
  EXPECT_GT(total.preemptions, 10);
  EXPECT_GT(total.cached_tokens, 10'000);
  EXPECT_GT(total.hang_ups, 20);
  EXPECT_GT(total.crashes_under_load, 40);
}

TEST(SeededServe, ASeedReplaysByteForByte) {
  EXPECT_EQ(run_with_faults(7).transcript, run_with_faults(7).transcript);
}

}  // namespace
}  // namespace reprise
