#include <gmock/gmock.h>

#include <numeric>

#include "actors/upstream/kv_events/event_feed.hpp"
#include "tests/actors/upstream/packed_events.hpp"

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

}  // namespace
}  // namespace reprise
