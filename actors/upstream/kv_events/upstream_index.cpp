#include "actors/upstream/kv_events/upstream_index.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "actors/tuning.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

size_t initial_capacity(const UpstreamInfo& info) {
  if (info.metrics.kv_tokens == 0) return tuning::initial_approximate_blocks;
  return std::clamp<size_t>(info.metrics.kv_tokens / tuning::block_tokens, tuning::min_approximate_blocks,
                            tuning::max_approximate_blocks);
}

}  // namespace

UpstreamIndex::UpstreamIndex(const UpstreamInfo& info, std::optional<EventFeed> feed)
    : listed_block_tokens_(info.kind == EngineKind::llama_server ? 1 : info.metrics.block_tokens),
      reports_cached_tokens_(info.reports_cached_tokens),
      feed_(std::move(feed)),
      approximate_(initial_capacity(info)) {}

uint32_t UpstreamIndex::engine_block_tokens() const {
  constexpr uint32_t default_block_tokens = 128;
  if (feed_ && feed_->engine_block_tokens() > 0) return feed_->engine_block_tokens();
  return listed_block_tokens_ > 0 ? listed_block_tokens_ : default_block_tokens;
}

UpstreamIndex::Prediction UpstreamIndex::predict(std::span<const BlockKey> keys, uint32_t tokens,
                                                 bool is_exact) const {
  const ApproximateIndex::Match approximate = approximate_.match(keys);
  const size_t known = feed_ ? feed_->match(keys) : 0;
  // The last token is always computed.
  const auto cached =
      std::min(static_cast<uint32_t>(std::max(known, approximate.blocks)) * tuning::block_tokens, tokens - 1);
  Prediction result{tokens, cached - cached % engine_block_tokens(), is_exact};
  if (approximate.blocks > known) result.last_used = approximate.last_used;
  return result;
}

void UpstreamIndex::computed(std::span<const BlockKey> keys, const Prediction& prediction) {
  if (!prediction.is_exact || !trusts_events()) approximate_.store(keys);
}

void UpstreamIndex::check(std::span<const BlockKey> keys, const Prediction& prediction,
                          uint32_t pooled_tokens, const EngineUsage& usage) {
  if (usage.prompt_tokens == 0) return;
  const double scale = static_cast<double>(usage.prompt_tokens) / prediction.tokens;
  const auto expected =
      static_cast<uint32_t>(std::lround(scale * (prediction.cached_tokens + pooled_tokens)));
  const uint32_t reported = usage.cached_tokens.value_or(0);
  reports_cached_tokens_ = reports_cached_tokens_ || reported > 0;
  prompt_tokens_ += usage.prompt_tokens;
  predicted_tokens_ += expected;
  reported_tokens_ += reported;

  if (feed_) {
    const bool had_trust = trusts_events();
    check_events(prediction, expected, usage);
    if (had_trust && !trusts_events()) approximate_.store(keys);
  }
  // Approximate tokens only roughly match the engine's, so only a large error counts.
  const uint32_t slack = 2 * engine_block_tokens() + tuning::reply_opening_tokens;
  if (reports_cached_tokens_ && prediction.last_used && reported + slack < expected / 2)
    approximate_.lose_until(*prediction.last_used);
  if (reported / 2 > expected + slack) approximate_.grow();
}

void UpstreamIndex::check_events(const Prediction& prediction, uint32_t expected, const EngineUsage& usage) {
  approximate_calls_ = prediction.is_exact ? 0 : approximate_calls_ + 1;
  if (!prediction.is_exact) return;
  if (usage.prompt_tokens != prediction.tokens) {
    return distrust(
        fmt::format("the engine made {} tokens of a prompt and we made {}, so its chat template or "
                    "its tokenizer is not ours; set `tokenizer` to a folder that has its files",
                    usage.prompt_tokens, prediction.tokens));
  }
  // An engine also caches its replies, and calls overtake each other, so one mismatch proves nothing.
  const uint32_t reported = usage.cached_tokens.value_or(0);
  if (reported > 2 * expected + 2 * engine_block_tokens()) {
    if (++mismatches_ >= tuning::index_mismatches)
      distrust("the engine has prompts cached that its KV events did not show");
    return;
  }
  if (reported > 0) mismatches_ = 0;
  if (++matches_ >= tuning::index_matches && !prediction.last_used) distrust_reason_.clear();
}

void UpstreamIndex::distrust(std::string why) {
  if (distrust_reason_.empty()) distrust_reason_ = std::move(why);
  matches_ = 0;
}

std::string UpstreamIndex::warning() const {
  if (!feed_) return {};
  if (!feed_->is_connected())
    return "its KV events are not connected; check kv_events and --kv-events-config";
  if (!distrust_reason_.empty()) return distrust_reason_;
  if (approximate_calls_ >= tuning::index_mismatches)
    return "calls come without exact tokens: they have images, or we lack its tokenizer or chat template";
  return {};
}

std::vector<BlockChanges> UpstreamIndex::take_changes(FormatId format) {
  std::vector changes{approximate_.take_changes(format, approximate_tier())};
  if (feed_) {
    for (const Tier tier : {Tier::device, Tier::host}) changes.push_back(feed_->take_changes(format, tier));
  }
  std::erase_if(changes, [](const BlockChanges& tier) { return tier.empty(); });
  return changes;
}

std::vector<BlockChanges> UpstreamIndex::snapshot(FormatId format) const {
  std::vector<BlockChanges> held{{format, approximate_tier(), approximate_.keys()}};
  if (feed_) {
    for (const Tier tier : {Tier::device, Tier::host}) held.push_back({format, tier, feed_->keys(tier)});
  }
  return held;
}

void UpstreamIndex::describe(JsonWriter& json) const {
  json.field("routing", feed_ && warning().empty() ? "events" : "estimated");
  json.field("prompt_tokens", prompt_tokens_);
  json.field("predicted_tokens", predicted_tokens_);
  reports_cached_tokens_ ? json.field("reported_tokens", reported_tokens_)
                         : json.field("reported_tokens", nullptr);
  if (!feed_) return;
  const EventFeed::Counts& counts = feed_->counts();
  json.key("events").object([&] {
    json.field("batches", counts.batches);
    json.field("undecodable", counts.undecodable);
    json.field("gaps", counts.gaps);
    json.field("restarts", counts.restarts);
    json.field("orphans", counts.orphans);
  });
}

}  // namespace reprise
