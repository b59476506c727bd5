#include "actors/upstream/kv_events/upstream_index.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "actors/tuning.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

size_t first_capacity(const UpstreamInfo& card) {
  if (card.gauges.kv_tokens == 0) return tuning::first_guessed_blocks;
  return std::clamp<size_t>(card.gauges.kv_tokens / tuning::block_tokens, tuning::least_guessed_blocks,
                            tuning::most_guessed_blocks);
}

}  // namespace

UpstreamIndex::UpstreamIndex(const UpstreamInfo& card, std::optional<EventFeed> feed)
    : listed_block_tokens_(card.kind == EngineKind::llama_server ? 1 : card.gauges.block_tokens),
      reports_cached_tokens_(card.reports_cached_tokens),
      feed_(std::move(feed)),
      guesses_(first_capacity(card)) {}

uint32_t UpstreamIndex::engine_block_tokens() const {
  constexpr uint32_t coarsest_usual = 128;
  if (feed_ && feed_->engine_block_tokens() > 0) return feed_->engine_block_tokens();
  return listed_block_tokens_ > 0 ? listed_block_tokens_ : coarsest_usual;
}

UpstreamIndex::Forecast UpstreamIndex::forecast(std::span<const BlockKey> keys, uint32_t tokens,
                                                bool is_exact) const {
  const ApproximateIndex::Match guess = guesses_.match(keys);
  const size_t known = feed_ ? feed_->match(keys) : 0;
  // The last token is always computed.
  const auto cached =
      std::min(static_cast<uint32_t>(std::max(known, guess.blocks)) * tuning::block_tokens, tokens - 1);
  Forecast made{tokens, cached - cached % engine_block_tokens(), is_exact};
  if (guess.blocks > known) made.used = guess.used;
  return made;
}

void UpstreamIndex::computed(std::span<const BlockKey> keys, const Forecast& forecast) {
  if (!forecast.is_exact || !trusts_events()) guesses_.store(keys);
}

void UpstreamIndex::check(std::span<const BlockKey> keys, const Forecast& forecast, uint32_t pooled_tokens,
                          const EngineUsage& usage) {
  if (usage.prompt_tokens == 0) return;
  const double scale = static_cast<double>(usage.prompt_tokens) / forecast.tokens;
  const auto expected = static_cast<uint32_t>(std::lround(scale * (forecast.cached_tokens + pooled_tokens)));
  const uint32_t reported = usage.cached_tokens.value_or(0);
  reports_cached_tokens_ = reports_cached_tokens_ || reported > 0;
  prompt_tokens_ += usage.prompt_tokens;
  predicted_tokens_ += expected;
  reported_tokens_ += reported;

  if (feed_) {
    const bool had_trust = trusts_events();
    check_events(forecast, expected, usage);
    if (had_trust && !trusts_events()) guesses_.store(keys);
  }
  // A sketch is only roughly in step with the tokens, so only a gross error counts.
  const uint32_t slack = 2 * engine_block_tokens() + tuning::reply_opening_tokens;
  if (reports_cached_tokens_ && forecast.used && reported + slack < expected / 2)
    guesses_.lose_until(*forecast.used);
  if (reported / 2 > expected + slack) guesses_.grow();
}

void UpstreamIndex::check_events(const Forecast& forecast, uint32_t expected, const EngineUsage& usage) {
  sketched_calls_ = forecast.is_exact ? 0 : sketched_calls_ + 1;
  if (!forecast.is_exact) return;
  if (usage.prompt_tokens != forecast.tokens) {
    return distrust(
        fmt::format("the engine made {} tokens of a prompt and we made {}, so its chat template or "
                    "its tokenizer is not ours; set `tokenizer` to a folder that has its files",
                    usage.prompt_tokens, forecast.tokens));
  }
  // An engine keeps its replies too, and calls overtake each other, so one surprise proves nothing.
  const uint32_t reported = usage.cached_tokens.value_or(0);
  if (reported > 2 * expected + 2 * engine_block_tokens()) {
    if (++surprises_ >= tuning::index_surprises)
      distrust("the engine has prompts cached that its KV events did not show");
    return;
  }
  if (reported > 0) surprises_ = 0;
  if (++agreements_ >= tuning::index_agreements && !forecast.used) distrust_.clear();
}

void UpstreamIndex::distrust(std::string why) {
  if (distrust_.empty()) distrust_ = std::move(why);
  agreements_ = 0;
}

std::string UpstreamIndex::warning() const {
  if (!feed_) return {};
  if (!feed_->is_connected())
    return "its KV events are not connected; check kv_events and --kv-events-config";
  if (!distrust_.empty()) return distrust_;
  if (sketched_calls_ >= tuning::index_surprises)
    return "calls come without exact tokens: they have images, or we lack its tokenizer or chat template";
  return {};
}

std::vector<BlockChanges> UpstreamIndex::take_changes(FormatId format) {
  std::vector changes{guesses_.take_changes(format, guess_tier())};
  if (feed_) {
    for (const Tier tier : {Tier::device, Tier::host}) changes.push_back(feed_->take_changes(format, tier));
  }
  std::erase_if(changes, [](const BlockChanges& tier) { return tier.empty(); });
  return changes;
}

std::vector<BlockChanges> UpstreamIndex::snapshot(FormatId format) const {
  std::vector<BlockChanges> held{{format, guess_tier(), guesses_.keys()}};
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
