#include "actors/upstream/kv_events/event_feed.hpp"

#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "tests/actors/upstream/packed_events.hpp"

namespace reprise {
namespace {

/// Each batch of each incarnation of an engine stores a distinct prompt.
Tokens prompt_of_batch(uint64_t sequence, int incarnation) {
  return {static_cast<Token>(incarnation), static_cast<Token>(sequence)};
}

EventFrame batch_frame(EventFrame::Kind kind, uint64_t sequence, int incarnation) {
  const Pack event =
      stored_event({static_cast<int>(sequence)}, nullptr, prompt_of_batch(sequence, incarnation));
  return {kind, sequence, pack_list(1.0 * incarnation, pack_list(event)).bytes};
}

struct WatchedFeed : EventFeed {
  explicit WatchedFeed(bool can_replay) : EventFeed(2, can_replay) {}

  std::optional<uint64_t> connect() { return accept({EventFrame::Kind::connected}); }
  std::optional<uint64_t> live(uint64_t sequence) {
    return accept(batch_frame(EventFrame::Kind::live, sequence, incarnation));
  }

  std::optional<uint64_t> replay(const std::vector<uint64_t>& sequences) {
    for (const uint64_t sequence : sequences)
      EXPECT_EQ(accept(batch_frame(EventFrame::Kind::replayed, sequence, incarnation)), std::nullopt);
    return accept({EventFrame::Kind::replay_ended});
  }

  void expect_batches(const std::vector<uint64_t>& sequences) const {
    std::vector<BlockKey> expected;
    expected.reserve(sequences.size());
    for (const uint64_t sequence : sequences)
      expected.push_back(keys_of_tokens(prompt_of_batch(sequence, incarnation))[0]);
    EXPECT_EQ(keys(Tier::device), expected);
  }

  int incarnation = 0;
};

TEST(EventFeed, ClearsOnARestartOrAGapWithNoReplay) {
  WatchedFeed feed(false);
  EXPECT_EQ(feed.connect(), std::nullopt);
  for (uint64_t sequence = 0; sequence < 10; ++sequence) feed.live(sequence);
  feed.take_changes({}, Tier::device);
  ++feed.incarnation;
  EXPECT_EQ(feed.live(0), std::nullopt);
  feed.expect_batches({0});
  EXPECT_EQ(feed.take_changes({}, Tier::device).removed.size(), 10);

  ++feed.incarnation;
  feed.live(0);
  feed.expect_batches({0});
  EXPECT_EQ(feed.counts().restarts, 2);

  EXPECT_EQ(feed.live(2), std::nullopt);
  feed.live(3);
  feed.expect_batches({2, 3});
  EXPECT_EQ(feed.counts().gaps, 1);
}

TEST(EventFeed, IgnoresDuplicates) {
  WatchedFeed feed(false);
  for (const uint64_t sequence : {0, 0, 1, 2, 2, 1, 3}) feed.live(sequence);
  feed.expect_batches({0, 1, 2, 3});
  EXPECT_EQ(feed.counts().batches, 4);
  EXPECT_EQ(feed.counts().restarts, 0);
}

TEST(EventFeed, ReplaysOnConnectingAndOnAGapWhileLiveBatchesWait) {
  WatchedFeed feed(true);
  EXPECT_FALSE(feed.is_connected());
  EXPECT_EQ(feed.connect(), 0);
  EXPECT_TRUE(feed.is_connected());
  EXPECT_EQ(feed.live(2), std::nullopt);
  EXPECT_EQ(feed.live(3), std::nullopt);
  EXPECT_EQ(feed.replay({0, 1, 2}), std::nullopt);
  feed.expect_batches({0, 1, 2, 3});

  EXPECT_EQ(feed.live(6), 4);
  EXPECT_EQ(feed.replay({4, 5, 6, 7}), std::nullopt);
  EXPECT_EQ(feed.live(7), std::nullopt);
  feed.expect_batches({0, 1, 2, 3, 4, 5, 6, 7});
  EXPECT_EQ(feed.counts().batches, 8);
  EXPECT_EQ(feed.counts().gaps, 1);
  EXPECT_EQ(feed.counts().restarts, 0);
}

TEST(EventFeed, ClearsWhenAHoleCannotBeFilled) {
  WatchedFeed feed(true);
  feed.live(0);
  EXPECT_EQ(feed.live(5), 1);
  EXPECT_EQ(feed.replay({3, 4}), std::nullopt);
  feed.expect_batches({3, 4, 5});
  EXPECT_EQ(feed.live(8), 6);
  EXPECT_EQ(feed.replay({}), std::nullopt);
  feed.expect_batches({8});
  EXPECT_EQ(feed.counts().gaps, 2);
}

TEST(EventFeed, AsksAgainForWhatAReplayDropped) {
  WatchedFeed feed(true);
  feed.connect();
  EXPECT_EQ(feed.replay({0, 1, 4, 5}), 2);
  EXPECT_EQ(feed.replay({2, 3, 4, 5}), std::nullopt);
  feed.expect_batches({0, 1, 2, 3, 4, 5});
}

TEST(EventFeed, KeepsItsIndexOverAReconnectionOnlyIfTheEngineIsTheSame) {
  WatchedFeed feed(true);
  feed.connect();
  feed.replay({0, 1});
  feed.accept({EventFrame::Kind::disconnected});
  EXPECT_FALSE(feed.is_connected());
  EXPECT_EQ(feed.connect(), 1);
  EXPECT_EQ(feed.replay({1, 2}), std::nullopt);
  feed.expect_batches({0, 1, 2});

  ++feed.incarnation;  // It has got further than the last one did.
  EXPECT_EQ(feed.connect(), 2);
  EXPECT_EQ(feed.replay({2, 3}), 0);
  EXPECT_EQ(feed.replay({0, 1, 2, 3}), std::nullopt);
  feed.expect_batches({0, 1, 2, 3});

  ++feed.incarnation;  // It has published nothing.
  EXPECT_EQ(feed.connect(), 3);
  EXPECT_EQ(feed.replay({}), 0);
  EXPECT_EQ(feed.replay({}), std::nullopt);
  feed.expect_batches({});
  EXPECT_EQ(feed.counts().restarts, 2);
}

TEST(EventFeed, HoldsOnlySoMuchAndReplaysTheRest) {
  WatchedFeed feed(true);
  feed.connect();
  Pack padding('\xc6', 9 << 20, 4);
  padding.bytes.append(9 << 20, 'x');
  for (const uint64_t sequence : {0, 1})
    feed.accept({EventFrame::Kind::live, sequence, pack_list(1.0, pack_list(), padding).bytes});
  EXPECT_EQ(feed.replay({}), 0);
  EXPECT_EQ(feed.counts().batches, 0);
}

/// An engine whose log has every batch, and the network between it and a feed.
struct FlakyEngine {
  explicit FlakyEngine(unsigned seed) : random(seed) {}

  void step() {
    const unsigned choice = random() % 20;
    if (choice == 0) {
      ++feed.incarnation;
      published = random() % 8;
    }
    if (choice <= 1) {
      note(feed.connect());
    } else if (choice <= 4) {
      ++published;
    } else if (choice <= 9 && asked) {
      answer(true);
    } else {
      note(feed.live(published++));
    }
  }

  void note(std::optional<uint64_t> sequence) {
    ASSERT_FALSE(sequence && asked);
    if (sequence) asked = sequence;
  }

  /// Like the engine's socket, it may lose any batch but the first.
  void answer(bool is_lossy) {
    std::vector<uint64_t> sequences;
    for (uint64_t sequence = *std::exchange(asked, {}); sequence < published; ++sequence) {
      if (!is_lossy || sequences.empty() || random() % 4 != 0) sequences.push_back(sequence);
    }
    note(feed.replay(sequences));
  }

  std::mt19937 random;
  WatchedFeed feed{true};
  uint64_t published = 0;
  std::optional<uint64_t> asked = feed.connect();
};

TEST(EventFeed, EndsUpRightAfterLossesRestartsAndBrokenReplays) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    FlakyEngine engine(seed);
    std::set<BlockKey> mirror;
    for (int step = 0; step < 60; ++step) {
      engine.step();
      const BlockChanges changes = engine.feed.take_changes({}, Tier::device);
      for (const BlockKey& key : changes.removed) ASSERT_EQ(mirror.erase(key), 1);
      for (const BlockKey& key : changes.stored) ASSERT_TRUE(mirror.insert(key).second);
    }
    EXPECT_TRUE(std::ranges::is_permutation(mirror, engine.feed.keys(Tier::device)));
    engine.note(engine.feed.live(engine.published++));
    for (int round = 0; engine.asked && round < 10; ++round) engine.answer(false);
    std::vector<uint64_t> all(engine.published);
    std::ranges::iota(all, 0);
    engine.feed.expect_batches(all);
  }
}

}  // namespace
}  // namespace reprise
