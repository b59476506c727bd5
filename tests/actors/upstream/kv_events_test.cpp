#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "actors/upstream/kv_events/event_feed.hpp"
#include "tests/actors/upstream/pack.hpp"

namespace reprise {
namespace {

using testing::ElementsAreArray;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

Pack pack_digest(char filler) {
  Pack digest('\xc4', 32, 1);
  digest.bytes.append(32, filler);
  return digest;
}

Tokens counting_tokens(Token first, size_t count) {
  Tokens tokens(count);
  std::ranges::iota(tokens, first);
  return tokens;
}

using Hashes = std::vector<int>;

Pack stored_event(const Hashes& hashes, const Pack& parent, const Tokens& tokens, PackFields more = {}) {
  more.insert(more.end(), {{"type", "BlockStored"},
                           {"block_hashes", hashes},
                           {"parent_block_hash", parent},
                           {"token_ids", tokens},
                           {"block_size", tokens.size() / hashes.size()}});
  return pack_map(more);
}

Pack removed_event(const Hashes& hashes, PackFields more = {}) {
  more.insert(more.end(), {{"type", "BlockRemoved"}, {"block_hashes", hashes}});
  return pack_map(more);
}

std::vector<BlockKey> keys_of_tokens(const Tokens& tokens, const char* lora = "", const char* salt = "",
                                     uint32_t block_tokens = 2) {
  std::vector<BlockKey> keys;
  extend_keys(keys, root_key(lora, salt), tokens, block_tokens);
  return keys;
}

/// A feed with no replay, whose batches come in order.
struct InOrderFeed : EventFeed {
  explicit InOrderFeed(uint32_t block_tokens = 2) : EventFeed(block_tokens, false) {}

  void receive_payload(const std::string& payload) { accept({EventFrame::Kind::live, sequence++, payload}); }
  void receive(const auto&... events) { receive_payload(pack_list(1.0, pack_list(events...), 0).bytes); }
  size_t matches(const Tokens& tokens, const char* lora = "", const char* salt = "") const {
    return match(keys_of_tokens(tokens, lora, salt));
  }

  uint64_t sequence = 0;
};

TEST(KvEvents, EveryEncodingAndHashIndexesTheSameTokens) {
  const Tokens tokens{1, 2};
  for (const Pack& hash : {Pack(7), Pack(-7), Pack(~uint64_t{0}), pack_digest('x')}) {
    const Pack as_array = pack_list("BlockStored", pack_list(hash), nullptr, tokens, 2, nullptr);
    const Pack as_map = pack_map({{"type", "BlockStored"},
                                  {"block_hashes", pack_list(hash)},
                                  {"parent_block_hash", nullptr},
                                  {"token_ids", tokens},
                                  {"block_size", 2},
                                  {"later", 1}});
    for (const Pack& batch : {pack_list(1.0, pack_list(as_array)), pack_list(1.0, pack_list(as_map), 0),
                              pack_map({{"ts", 1.0}, {"events", pack_list(as_map)}})}) {
      InOrderFeed feed;
      EXPECT_EQ(feed.engine_block_tokens(), 0);
      feed.receive_payload(batch.bytes);
      EXPECT_EQ(feed.matches(tokens), 1);
      EXPECT_EQ(feed.engine_block_tokens(), 2);
      feed.receive(pack_list("BlockRemoved", pack_list(pack_digest('y'), 8)));
      EXPECT_EQ(feed.matches(tokens), 1);
      feed.receive(pack_list("BlockRemoved", pack_list(hash)));
      EXPECT_EQ(feed.matches(tokens), 0);
      EXPECT_EQ(feed.counts().undecodable, 0);
    }
  }
}

TEST(KvEvents, CountsWhatItCannotReadAndKeepsTheRest) {
  InOrderFeed feed;
  feed.receive(pack_list("BlockMoved"), 5, pack_list("BlockStored", Hashes{1}), pack_list("BlockRemoved"),
               pack_list("BlockStored", Hashes{1}, nullptr, pack_list("a", "b"), 2),
               pack_list("BlockStored", Hashes{1}, nullptr, Tokens{1, 2}, 0),
               pack_list("BlockStored", Hashes{1, 2}, nullptr, Tokens{1, 2, 3}, 2),
               stored_event({9}, nullptr, {5, 6}));
  EXPECT_EQ(feed.counts().undecodable, 7);
  EXPECT_THAT(feed.keys(Tier::device), ElementsAreArray(keys_of_tokens({5, 6})));
  feed.accept({EventFrame::Kind::malformed});
  EXPECT_EQ(feed.counts().undecodable, 8);
}

TEST(KvEvents, RefusesPayloadsThatAreNoBatchOrDeclareMoreThanTheyHave) {
  const std::string valid = pack_list(1.0, pack_list(stored_event({1}, nullptr, {1, 2}))).bytes;
  for (const std::string& payload :
       {std::string(), std::string("\xc1"), Pack(5).bytes, pack_list(1.0).bytes, pack_list(1.0, "text").bytes,
        Pack('\xdd', 0xffffffff, 4).bytes, Pack('\xdf', 0xffffffff, 4).bytes,
        Pack('\xdd', 4'000'000, 4).bytes, Pack('\xdb', 0xffffffff, 4).bytes,
        Pack('\xc9', 0xffffffff, 4).bytes, std::string(100'000, '\x91') + '\x01',
        valid.substr(0, valid.size() - 1), valid + '\x01'}) {
    const KvBatch batch = decode_kv_batch(payload);
    EXPECT_EQ(batch.undecodable, 1);
    EXPECT_TRUE(batch.events.empty());
  }
}

TEST(KvEvents, SurvivesAnyOneByteBeingWrong) {
  const std::string valid =
      pack_list(1.0, pack_list(stored_event({1, 2}, nullptr, {1, 2, 3, 4},
                                            {{"extra_keys", pack_list(pack_list("s"))}}),
                               removed_event({2})))
          .bytes;
  InOrderFeed feed;
  for (size_t position = 0; position < valid.size(); ++position) {
    for (const char wrong : {'\x00', '\x01', '\x81', '\x91', '\xa1', '\xc0', '\xc4', '\xd4', '\xff'}) {
      std::string payload = valid;
      payload[position] = wrong;
      feed.receive_payload(payload);
    }
  }
  EXPECT_EQ(feed.counts().batches, feed.sequence);
  EXPECT_GT(feed.counts().undecodable, 0);
}

TEST(KvEvents, ReadsSglangsPairsAndItsParentOfFirstBlocks) {
  InOrderFeed feed;
  const Pack nothing('\xd3', static_cast<uint64_t>(-2039914840885289964), 8);
  feed.receive(
      pack_list("BlockStored", Hashes{1}, nothing, pack_list(Tokens{1, 2}, Tokens{2, 3}), 2, nullptr, "GPU"));
  EXPECT_EQ(feed.matches({1, 2}), 1);
}

TEST(EventIndex, KeepsTiersApart) {
  InOrderFeed feed;
  const std::vector<BlockKey> keys = keys_of_tokens({1, 2});
  feed.receive(stored_event({7}, nullptr, {1, 2}, {{"medium", "GPU"}}),
               stored_event({7}, nullptr, {1, 2}, {{"medium", "CPU_PINNED"}}),
               stored_event({7}, nullptr, {1, 2}, {{"medium", "DISK"}}));
  EXPECT_EQ(feed.take_changes({}, Tier::device).stored, keys);
  EXPECT_EQ(feed.take_changes({}, Tier::host).stored, keys);

  feed.receive(removed_event({7}, {{"medium", "GPU"}}), removed_event({7}, {{"medium", "CPU_PINNED"}}),
               removed_event({7}, {{"medium", "EXTERNAL"}}));
  EXPECT_EQ(feed.take_changes({}, Tier::device).removed, keys);
  EXPECT_TRUE(feed.take_changes({}, Tier::host).empty());
  EXPECT_THAT(feed.keys(Tier::device), IsEmpty());
  EXPECT_EQ(feed.keys(Tier::host), keys);
  EXPECT_EQ(feed.match(keys), 1);

  feed.receive(pack_list("AllBlocksCleared"));
  EXPECT_EQ(feed.take_changes({}, Tier::host).removed, keys);
  EXPECT_EQ(feed.match(keys), 0);
}

TEST(EventIndex, PlacesABlockThatIsOffloadedByItsHashAloneOrAfterItsRemoval) {
  InOrderFeed feed;
  feed.receive(
      stored_event({1, 2}, nullptr, {1, 2, 3, 4}, {{"extra_keys", pack_list(pack_list("salt"), nullptr)}}),
      removed_event({2, 1}));
  feed.receive(stored_event({2}, nullptr, {}, {{"medium", "CPU"}}),
               stored_event({99}, nullptr, {}, {{"medium", "CPU"}}),
               stored_event({1}, nullptr, {1, 2}, {{"medium", "CPU"}}));
  EXPECT_THAT(feed.keys(Tier::host), UnorderedElementsAreArray(keys_of_tokens({1, 2, 3, 4}, "", "salt")));
  EXPECT_TRUE(feed.take_changes({}, Tier::device).empty());
  EXPECT_EQ(feed.counts().orphans + feed.counts().undecodable, 0);
}

TEST(EventIndex, KeysCoverTheAdapterAndTheSaltWhereverTheyAreWritten) {
  const Tokens tokens{1, 2, 3, 4};
  const Pack both = pack_list(pack_list("x", "salt"), pack_list("x"));
  const std::vector<std::tuple<Pack, const char*, const char*>> cases{
      {stored_event({1, 2}, nullptr, tokens, {{"lora_name", "x"}}), "x", ""},
      {stored_event({1, 2}, nullptr, tokens, {{"cache_salt", "salt"}}), "", "salt"},
      {stored_event({1, 2}, nullptr, tokens, {{"lora_name", "x"}, {"extra_keys", both}}), "x", "salt"},
      {stored_event({1, 2}, nullptr, tokens,
                    {{"lora_name", "x"}, {"extra_keys", pack_list(pack_list("x", "x"))}}),
       "x", "x"},
      {pack_list("BlockStored", Hashes{1, 2}, nullptr, tokens, 2, 1, "GPU", "x", both), "x", "salt"},
      {pack_list("BlockStored", Hashes{1, 2}, nullptr, tokens, 2, nullptr, "GPU",
                 pack_map({{"cache_salt", "salt"}})),
       "", "salt"},
  };
  for (const auto& [event, lora, salt] : cases) {
    InOrderFeed feed;
    feed.receive(event, stored_event({3}, 2, {5, 6}));
    EXPECT_EQ(feed.matches({1, 2, 3, 4, 5, 6}, lora, salt), 3);
    EXPECT_EQ(feed.matches(tokens), 0);
  }
  InOrderFeed feed;
  feed.receive(stored_event({1, 2}, nullptr, tokens, {{"lora_id", 1}}));
  EXPECT_THAT(feed.keys(Tier::device), IsEmpty());
}

TEST(EventIndex, StopsAtAnImageAndCountsOnlyTrueOrphans) {
  const Pack image = pack_list(nullptr, pack_list(pack_list("digest", 0)), nullptr);
  for (const Pack& event : {stored_event({1, 2, 3}, nullptr, {1, 2, 3, 4, 5, 6}, {{"extra_keys", image}}),
                            stored_event({1, 2, 3}, nullptr, {1, 2, 3, 1'234'567, 5, 6})}) {
    InOrderFeed feed;
    feed.receive(event, stored_event({4}, 3, {7, 8}));
    EXPECT_EQ(feed.keys(Tier::device), keys_of_tokens({1, 2}));
    EXPECT_EQ(feed.counts().orphans, 0);
    feed.receive(stored_event({6}, 5, {7, 8}));
    EXPECT_EQ(feed.keys(Tier::device), keys_of_tokens({1, 2}));
    EXPECT_EQ(feed.counts().orphans, 1);
  }
}

TEST(EventIndex, CountsCopiesOnlyWhereTheEngineHasThem) {
  const auto after_two_stores_and_a_removal = [](const PackFields& fields, const Pack& second_store) {
    InOrderFeed feed;
    feed.receive(stored_event({1, 2}, nullptr, {1, 2, 3, 4}, fields), second_store,
                 removed_event({2}, fields));
    return feed.matches({1, 2, 3, 4});
  };
  const PackFields vllm{{"group_idx", 0}};
  const PackFields offload{{"medium", "CPU"}};
  EXPECT_EQ(after_two_stores_and_a_removal(vllm, stored_event({2}, 1, {3, 4}, vllm)), 2);
  EXPECT_EQ(after_two_stores_and_a_removal(offload, stored_event({1, 2}, nullptr, {1, 2, 3, 4}, offload)), 2);
  EXPECT_EQ(after_two_stores_and_a_removal({}, stored_event({2}, 1, {3, 4})), 1);
  // vLLM's report of a prefix that it reused.
  EXPECT_EQ(after_two_stores_and_a_removal(vllm, stored_event({1, 2}, nullptr, {1, 2, 3, 4}, vllm)), 1);
}

TEST(EventIndex, FollowsTheGroupThatKeepsWholePrefixes) {
  const PackFields window{{"group_idx", 0}, {"kv_cache_spec_kind", "sliding_window"}};
  const PackFields full{{"group_idx", 1}, {"kv_cache_spec_kind", "full_attention"}};
  const Tokens tokens{1, 2, 3, 4};
  InOrderFeed feed;
  feed.receive(stored_event({2}, nullptr, tokens, window));
  EXPECT_EQ(feed.matches(tokens), 2);
  feed.receive(stored_event({1, 2}, nullptr, tokens, full), stored_event({5}, nullptr, {8, 9}, window),
               removed_event({1, 2}, {{"group_idx", 0}}));
  EXPECT_EQ(feed.take_changes({}, Tier::device).stored.size(), 2);
  EXPECT_EQ(feed.keys(Tier::device), keys_of_tokens(tokens));
  EXPECT_EQ(feed.engine_block_tokens(), 2);
  feed.receive(removed_event({2}, {{"group_idx", 1}}));
  EXPECT_EQ(feed.matches(tokens), 1);
}

TEST(EventIndex, GivesEachKeyToTheEngineBlockInWhichItEnds) {
  constexpr uint32_t ours = 16;
  for (const uint32_t theirs : {1U, 5U, 16U, 24U, 64U, 2096U}) {
    constexpr int blocks = 40;
    const Tokens tokens = counting_tokens(100, size_t{blocks} * theirs);
    const std::vector<BlockKey> keys = keys_of_tokens(tokens, "", "", ours);
    InOrderFeed feed(ours);
    for (int first = 0; first < blocks; first += 2) {
      feed.receive(stored_event({first, first + 1}, first == 0 ? Pack(nullptr) : Pack(first - 1),
                                counting_tokens(100 + first * theirs, size_t{2} * theirs)));
    }
    EXPECT_EQ(feed.engine_block_tokens(), theirs);
    EXPECT_EQ(feed.keys(Tier::device), keys);
    EXPECT_EQ(feed.take_changes({}, Tier::device).stored, keys);
    for (int last = blocks - 1; last >= 0; --last) {
      feed.receive(removed_event({last}));
      ASSERT_EQ(feed.match(keys), last * theirs / ours) << theirs;
    }
    const std::vector<BlockKey> removed = feed.take_changes({}, Tier::device).removed;
    EXPECT_EQ(std::multiset(removed.begin(), removed.end()), std::multiset(keys.begin(), keys.end()));
  }
}

TEST(EventIndex, KeepsAKeyThatTwoEngineBlocksEnd) {
  InOrderFeed feed;
  feed.receive(stored_event({1}, nullptr, {1, 2, 3, 4}), stored_event({2}, nullptr, {1, 2, 8, 9}),
               removed_event({1}));
  EXPECT_THAT(feed.take_changes({}, Tier::device).stored,
              UnorderedElementsAreArray(keys_of_tokens({1, 2, 8, 9})));
  EXPECT_EQ(feed.matches({1, 2, 3, 4}), 1);
}

TEST(EventIndex, StaysWithinItsBudgetAndLosesTheOldestOffTheGpuFirst) {
  EventIndex index(2, 20'000);
  const auto store = [&](Token token, Medium medium) {
    index.apply({.kind = KvEvent::Kind::stored,
                 .hashes = {token},
                 .medium = medium,
                 .tokens = {token, token},
                 .block_tokens = 2});
  };
  store(0, Medium::gpu);
  for (Token token = 1; token <= 1000; ++token) store(token, Medium::other);
  EXPECT_LT(index.keys(Tier::host).size(), 100);
  EXPECT_THAT(index.take_changes({}, Tier::host).stored, UnorderedElementsAreArray(index.keys(Tier::host)));
  EXPECT_EQ(index.match(keys_of_tokens({0, 0})), 1);
  EXPECT_EQ(index.match(keys_of_tokens({1, 1})), 0);
  EXPECT_EQ(index.match(keys_of_tokens({1000, 1000})), 1);
}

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
