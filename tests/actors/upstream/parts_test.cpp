#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "actors/upstream/health/upstream_info.hpp"
#include "actors/upstream/kv_events/approximate_index.hpp"
#include "actors/upstream/proxy/engine_errors.hpp"
#include "actors/upstream/proxy/reply_scanner.hpp"
#include "actors/upstream/proxy/slots.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

/// A block for each letter.
std::vector<BlockKey> chain_of(std::string_view letters) {
  std::vector<BlockKey> keys;
  extend_keys(keys, {}, Tokens(letters.begin(), letters.end()), 1);
  return keys;
}

TEST(ApproximateIndex, ItsChangesAddUpToWhatItMatchesAndTailsGoFirst) {
  std::mt19937 random(1);
  ApproximateIndex index(40);
  std::set<BlockKey> published;
  for (int turn = 0; turn < 2000; ++turn) {
    std::string letters(random() % 20, 'a');
    for (char& letter : letters) letter = random() % 4 == 0 ? 'b' : 'a';
    const std::vector<BlockKey> keys = chain_of(letters);
    const auto held = static_cast<size_t>(
        std::ranges::count_if(keys, [&](const BlockKey& key) { return published.contains(key); }));
    ASSERT_EQ(index.match(keys).blocks, held);
    index.store(keys);
    const BlockChanges changes = index.take_changes({}, Tier::device);
    for (const BlockKey& key : changes.removed) ASSERT_EQ(published.erase(key), 1U);
    for (const BlockKey& key : changes.stored) ASSERT_TRUE(published.insert(key).second);
    ASSERT_LE(published.size(), 40U);
    ASSERT_EQ(index.match(keys).blocks, keys.size());
  }
  EXPECT_THAT(index.keys(), testing::UnorderedElementsAreArray(published));
}

TEST(ReplyScanner, AStreamIsTheSameWhereverItIsCut) {
  const std::string kept =
      "data: {\"choices\":[{\"delta\":{\"content\":\"error\"}}]}\n\n"
      "data: {\"choices\":[{\"delta\":{\"content\":\"[DONE]\"},\"finish_reason\":\"stop\"}]}\n\n";
  const std::string usage =
      R"({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}, "timings": {"cache_n": 8}})";
  const std::string stream = ": ping\r\n\r\n" + kept + "data:" + usage + "\r\n\r\ndata: [DONE]\n\n";
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    ReplyScanner scanner(true);
    std::string events =
        scanner.push({.status = 200, .is_event_stream = true, .body = stream.substr(0, cut)});
    events +=
        scanner.push({.status = 200, .is_event_stream = true, .body = stream.substr(cut), .is_last = true});
    ASSERT_EQ(events, kept) << cut;
    ASSERT_FALSE(scanner.failure());
    ASSERT_EQ(scanner.take_closing(), usage);
    ASSERT_EQ(scanner.usage().cached_tokens, 8U);
  }
}

TEST(ReplyScanner, FilteringAnEventDoesNotDependOnItsNeighbours) {
  const std::string stream = "data: a\n\n: ping\ndata: not JSON\n\n\n";
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    ReplyScanner scanner(true);
    const auto push = [&](std::string body) {
      return scanner.push({.status = 200, .is_event_stream = true, .body = std::move(body)});
    };
    std::string events = push(stream.substr(0, cut));
    events += push(stream.substr(cut));
    ASSERT_THAT(events, testing::HasSubstr("data: not JSON\n\n")) << cut;
    ASSERT_EQ(push(": ping\n\n"), "");
    ASSERT_FALSE(scanner.failure()) << cut;
    push("\nerror: {\"message\": \"no slot\"}\n\n");
    ASSERT_THAT(scanner.failure().value().what(), testing::HasSubstr("no slot"));
  }
}

TEST(ReplyScanner, AStreamThatJustStopsHasFailed) {
  ReplyScanner scanner(true);
  scanner.push(
      {.status = 200, .is_event_stream = true, .body = "data: {\"choices\":[{}]}\n\n", .is_last = true});
  EXPECT_THAT(scanner.failure().value().what(), testing::HasSubstr("ended early"));
}

TEST(EngineErrors, EachEnginesOverflowIsKnownAndNoKeyIsRepeated) {
  for (const char* body :
       {R"({"error":{"message":"This model's maximum context length is 512 tokens.","code":400}})",
        R"-({"error":{"message":"request (600 tokens) exceeds the available context size (512 tokens)"}})-",
        R"-({"message":"The input (600 tokens) is longer than the model's context length (512 tokens)"})-",
        R"({"error":{"message":"Too much.","code":"context_length_exceeded"}})"})
    EXPECT_EQ(engine_error(400, body).code(), "context_length_exceeded") << body;
  for (const char* words : {"request (600 tokens) exceeds the available context size (512 tokens)",
                            "The input (600 tokens) is longer than the model's context length (512 tokens)",
                            "Input length (600 tokens) exceeds the maximum allowed length (512 tokens)"}) {
    EXPECT_THAT(engine_error(400, fmt::format(R"({{"message":"{}"}})", words)).what(),
                testing::StartsWith("prompt is too long: 600 tokens > 511 maximum"));
  }
  for (const char* bound : {"at least 513 input tokens", "5000000 characters"}) {
    const std::string words =
        fmt::format("maximum context length is 512 tokens. Your prompt contains {}", bound);
    EXPECT_EQ(engine_error(400, fmt::format(R"({{"message":"{}"}})", words)).what(),
              "prompt is too long: " + words);
  }
  EXPECT_THAT(engine_error(401, R"({"error":"bad key sk-123"})").what(),
              testing::Not(testing::HasSubstr("sk-123")));
  EXPECT_THAT(engine_error(422, R"({"detail":[{"msg":"missing"}]})").what(), testing::HasSubstr("missing"));
}

TEST(EngineMetrics, EachEnginesMetricsAreReadForARankOrForAll) {
  const std::string vllm =
      "# TYPE vllm:num_requests_waiting gauge\nvllm:num_requests_waiting{engine=\"0\",model_name=\"a} b\"} "
      "2.0\n"
      "vllm:num_requests_waiting{engine=\"1\"} 3.0\nvllm:num_requests_waiting_by_reason{engine=\"1\"} 3.0\n"
      "vllm:cache_config_info{mamba_block_size=\"7\",block_size=\"32\",num_gpu_blocks=\"10\"} 1.0\nvllm:x{";
  EXPECT_EQ(EngineMetrics::read(vllm).waiting, 5U);
  EXPECT_EQ(EngineMetrics::read(vllm, 1).waiting, 3U);
  EXPECT_EQ(EngineMetrics::read(vllm).kv_tokens, 320U);
  EXPECT_EQ(EngineMetrics::read("sglang_num_queue_reqs{dp_rank=\"0\"} 4\n").waiting, 4U);
  EXPECT_EQ(EngineMetrics::read("llamacpp:requests_deferred 1\nllamacpp:n_decode_total 8\n").work, 8);
  EXPECT_FALSE(EngineMetrics::read("<html>").waiting);
}

TEST(Slots, ASideCallKeepsOffAPausedSessionsSlot) {
  const std::string system(20, 's');
  const std::string agent = system + std::string(50, 'a');
  Slots slots(2);
  Time now;
  const auto call = [&](const std::string& letters, bool will_return, size_t cached_blocks = 0) {
    const std::vector<BlockKey> keys = chain_of(letters);
    const std::optional<uint32_t> slot = slots.choose({keys, cached_blocks, will_return}, now += 1s);
    if (!slot) return slot;
    slots.occupy(*slot, keys);
    slots.vacate(*slot, now, will_return ? now + 10min : now);
    return slot;
  };
  EXPECT_EQ(call(agent, true), 0U);
  EXPECT_EQ(slots.likely_choice(chain_of(system + "title")), 0U);
  EXPECT_EQ(call(system + "title", false), 1U);
  EXPECT_EQ(call("another side call", false), 1U);
  EXPECT_EQ(call(agent + "more", true), 0U);
  // The server alone can bring a prompt back from its own cache, or make room among paused sessions.
  EXPECT_EQ(call(std::string(50, 'b'), true, 40), std::nullopt);
  EXPECT_EQ(call(std::string(50, 'c'), true), 1U);
  EXPECT_EQ(call(std::string(50, 'd'), true), std::nullopt);

  slots.note_busy(0, true, now + 1s);
  now += 1h;
  EXPECT_EQ(call(agent + "more", true), 1U);
}

}  // namespace
}  // namespace reprise
