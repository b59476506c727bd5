#include "apps/sim/rivals.hpp"

#include <gmock/gmock.h>

#include <deque>

namespace reprise::sim {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;

class Rivals : public testing::Test {
 protected:
  /// A call of ten blocks, of which the first `shared` are those of every other call.
  RivalCall call(size_t shared = 10) {
    std::vector<BlockKey>& keys = chains_.emplace_back();
    for (size_t block = 0; block < 10; ++block) keys.push_back({block, block < shared ? 0 : chains_.size()});
    return {chains_.size(), 1000, keys, block_tokens};
  }

  size_t choice(Rival& rival, const RivalCall& of) {
    const std::vector<double> costs = rival.costs(of, workers);
    return std::ranges::min_element(costs) - costs.begin();
  }

  std::vector<RivalWorker> workers{2};
  uint32_t block_tokens = 100;

 private:
  std::deque<std::vector<BlockKey>> chains_;
};

TEST_F(Rivals, SglangFollowsAGoodMatchUntilTheLoadIsFarApart) {
  const auto sglang = make_rival("sglang");
  sglang->on_sent(call(), 1);
  workers[1].calls = 64;
  EXPECT_EQ(choice(*sglang, call(4)), 1);
  EXPECT_EQ(choice(*sglang, call(3)), 0);
  workers[1].calls = 65;
  EXPECT_EQ(choice(*sglang, call()), 0);
  workers[0].calls = 200;
  workers[1].calls = 300;
  EXPECT_EQ(choice(*sglang, call()), 1);
}

TEST_F(Rivals, ASessionStaysWhereItStarted) {
  const auto sticky = make_rival("session");
  const RivalCall first = call();
  sticky->on_sent(first, 1);
  workers[1].calls = 100;
  EXPECT_EQ(choice(*sticky, first), 1);
  EXPECT_EQ(choice(*sticky, call()), 0);
}

TEST_F(Rivals, EachScoreIsAsPublished) {
  workers[0] = {.cached = {{400, 200, 300}},
                .calls = 2,
                .prompt_tokens = 5000,
                .unprefilled_tokens = 70,
                .queued_tokens = 50,
                .scraped_queue = 3,
                .scraped_kv_use = 0.25};
  const auto costs = [&](const char* name) { return make_rival(name)->costs(call(), workers); };
  EXPECT_THAT(costs("dynamo"), ElementsAre(70 + 1000 - 400 - 150 + 5000, 1000));
  EXPECT_THAT(costs("lmetric"), ElementsAre((50 + 400) * 3, 1000));
  EXPECT_THAT(costs("llm_d"), ElementsAre(DoubleEq(-(3 * 0.56 + 0 + 2 * 0.75)), -4));
}

TEST_F(Rivals, ApproximateLlmDEvictsPastItsCapacity) {
  const auto rival = make_rival("llm_d_approximate");
  block_tokens = 1024;
  rival->on_sent(call(), 1);
  EXPECT_THAT(rival->costs(call(2), workers), ElementsAre(-2, -2.5));
  for (int other = 0; other < 122; ++other) rival->on_sent(call(0), 1);
  EXPECT_THAT(rival->costs(call(), workers), ElementsAre(-2, -2));
}

}  // namespace
}  // namespace reprise::sim
