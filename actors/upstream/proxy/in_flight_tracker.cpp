#include "actors/upstream/proxy/in_flight_tracker.hpp"

#include <algorithm>
#include <ranges>

#include "actors/upstream/proxy/upstream_load.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::min<Seconds>(Seconds(seconds), limits::queue_wait));
}

/// What the router expects the engine's connector to load.
ByTier<uint32_t> pooled_tokens_of(const Job& job) {
  ByTier<uint32_t> tokens;
  if (job.routing_hints.route.options.empty()) return tokens;
  for (const Tier tier : {Tier::shard, Tier::disk})
    tokens[tier] = job.routing_hints.route.options.front().cached_tokens[tier];
  return tokens;
}

}  // namespace

InFlightTracker::InFlightTracker(const UpstreamInfo& info, std::optional<EventFeed> feed,
                                 uint32_t context_tokens, uint32_t max_concurrency)
    : context_tokens_(context_tokens),
      has_progress_metrics_(info.metrics.work || info.shows_slots),
      index_(info, std::move(feed)),
      limit_(max_concurrency > 0 ? max_concurrency : info.slots),
      speed_(info.prompt_token_s, info.step_s),
      slots_(info.keeps_slots ? info.slots : 0) {}

std::optional<uint32_t> InFlightTracker::open(Job job, const ForwardedRequest& forwarded, Time now) {
  const AttemptId id = job.id;
  Entry entry{.streams = forwarded.streams,
              .prediction = index_.predict(job.keys, job.prompt_tokens, forwarded.is_exact),
              .pooled_tokens = pooled_tokens_of(job),
              .tokens_ahead = load_.prefill_tokens,
              .sent = now};
  const uint32_t cached = entry.prediction.cached_tokens + entry.pooled_tokens.total();
  entry.prefill_tokens = job.prompt_tokens - std::min(cached, job.prompt_tokens);
  const Slots::Caller caller{job.keys, entry.prediction.cached_tokens / tuning::block_tokens,
                             job.retention.count() > 0};
  const std::optional<uint32_t> pinned = forwarded.has_slot_id ? std::nullopt : slots_.choose(caller, now);
  entry.slot = pinned ? pinned : slots_.likely_choice(job.keys);
  if (entry.slot) slots_.occupy(*entry.slot, job.keys);
  job.flow.call_class = job.routing_hints.call_class.value_or(job.flow.call_class);
  if (load_.prefill_tokens == 0) prefill_began_ = now;
  load_.prefill_tokens += entry.prefill_tokens;
  if (job.flow.call_class == CallClass::interactive) load_.interactive_prefill_tokens += entry.prefill_tokens;
  entry.job = std::move(job);

  const Entry& opened = entries_.emplace(id, std::move(entry)).first->second;
  limit_.note_open(static_cast<uint32_t>(entries_.size()));
  reports_.push_back({id});
  // A prefill this short delays no other call, so it is reported as done at once.
  if (opened.prefill_tokens <= speed_.step_tokens() / 64) prefilled(id, now);
  return pinned;
}

std::optional<Duration> InFlightTracker::prefill_left(const AttemptId& id) const {
  const Entry& entry = entries_.at(id);
  if (entry.streams || entry.is_prefilled) return std::nullopt;
  return from_seconds(speed_.cost().prefill_s(0, entry.tokens_ahead + entry.prefill_tokens));
}

void InFlightTracker::prefilled(const AttemptId& id, Time now) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.is_prefilled) return;
  end_prefill(found->second, now);
  index_.computed(found->second.job.keys, found->second.prediction);
  reports_.push_back({id, JobReport::Stage::prefilled});
}

void InFlightTracker::end_prefill(Entry& entry, Time now) {
  if (std::exchange(entry.is_prefilled, true)) return;
  prefill_began_ =
      std::min(now, prefill_began_ + from_seconds(speed_.cost().prefill_s(0, entry.prefill_tokens)));
  load_.prefill_tokens -= entry.prefill_tokens;
  if (entry.job.flow.call_class == CallClass::interactive)
    load_.interactive_prefill_tokens -= entry.prefill_tokens;
}

FirstTokenInfo InFlightTracker::first_token_arrived(const AttemptId& id, Time now) {
  prefilled(id, now);
  Entry& entry = entries_.at(id);
  entry.first_byte = now;
  return {.route = std::move(entry.job.routing_hints.route),
          .prefill_s = Seconds(now - entry.sent).count(),
          .block_tokens = tuning::block_tokens};
}

UpstreamResult InFlightTracker::complete(const AttemptId& id, const EngineUsage& usage, Time now) {
  const Entry& entry = entries_.at(id);
  const uint32_t tokens = entry.job.prompt_tokens;
  index_.check(entry.job.keys, entry.prediction, entry.pooled_tokens.total(), usage);
  uint32_t computed = entry.prefill_tokens;
  if (usage.prompt_tokens > 0 && usage.cached_tokens)
    computed = static_cast<uint32_t>(uint64_t{tokens} * (usage.prompt_tokens - *usage.cached_tokens) /
                                     usage.prompt_tokens);

  SpeedEstimate::Call timing{computed + entry.tokens_ahead, usage.completion_tokens, {}, now - entry.sent};
  if (entry.streams && entry.first_byte) timing.first_token = *entry.first_byte - entry.sent;
  speed_.observe(timing);
  const double device_s = speed_.cost().prefill_s(0, computed) + usage.completion_tokens *
                                                                     speed_.cost().step_s /
                                                                     static_cast<double>(entries_.size());

  UpstreamResult result{.usage = usage,
                        .predicted_tokens = entry.pooled_tokens,
                        .engine_block_tokens = index_.engine_block_tokens(),
                        .device_s = std::min(device_s, timing.total.count()),
                        .context_tokens = context_tokens_};
  result.predicted_tokens[Tier::device] = entry.prediction.cached_tokens;
  ++load_.totals.steps;
  load_.totals.computed_prompt_tokens += usage.prompt_tokens - usage.cached_tokens.value_or(0);
  load_.totals.generated_tokens += usage.completion_tokens;
  close(id, result.device_s, usage.completion_tokens, now);
  return result;
}

void InFlightTracker::drop(const AttemptId& id, Time now, bool engine_was_full) {
  const auto in_flight = static_cast<uint32_t>(entries_.size());
  close(id, Seconds(now - entries_.at(id).sent).count() / in_flight, 0, now);
  if (engine_was_full) limit_.refused(in_flight - 1);
}

void InFlightTracker::close(const AttemptId& id, double service_s, uint32_t reply_tokens, Time now) {
  Entry& entry = entries_.at(id);
  end_prefill(entry, now);
  if (entry.slot) slots_.vacate(*entry.slot, now, now + entry.job.retention);
  reports_.push_back({id, JobReport::Stage::ended, service_s, reply_tokens});
  entries_.erase(id);
}

double InFlightTracker::expected_s(const Entry& entry) const {
  const double reply_s =
      entry.streams ? 0 : std::min(entry.job.max_tokens, context_tokens_) * speed_.cost().step_s;
  return speed_.cost().prefill_s(0, entry.tokens_ahead + entry.prefill_tokens) + reply_s;
}

bool InFlightTracker::observe(const EngineMetrics& metrics, Time now) {
  // If the engine has no waiting gauge, count the overdue calls as waiting.
  const auto is_overdue = [&](const Entry& entry) {
    return !entry.first_byte &&
           now - entry.sent > from_seconds(2 * expected_s(entry)) + tuning::upstream_tick;
  };
  load_.waiting_sequences =
      metrics.waiting
          ? *metrics.waiting
          : static_cast<uint32_t>(std::ranges::count_if(entries_ | std::views::values, is_overdue));
  const uint32_t before = limit_.calls();
  limit_.observe(load_.waiting_sequences, static_cast<uint32_t>(entries_.size()));
  return limit_.calls() != before;
}

std::optional<Duration> InFlightTracker::expected_time_without_output() const {
  if (entries_.empty()) return std::nullopt;
  double longest_s = 0;
  for (const Entry& entry : entries_ | std::views::values) {
    if (entry.first_byte) continue;
    // Assume no cache hit, in case the prediction is wrong.
    const double prompt_s = speed_.cost().prefill_s(0, entry.tokens_ahead + entry.job.prompt_tokens);
    longest_s = std::max({longest_s, prompt_s, has_progress_metrics_ ? 0 : expected_s(entry)});
  }
  return from_seconds(longest_s);
}

bool InFlightTracker::has_unobservable_work() const {
  return !has_progress_metrics_ && !std::ranges::all_of(entries_ | std::views::values, &Entry::streams);
}

Load InFlightTracker::load(Time now) const {
  Load load = load_;
  load.block_tokens = tuning::block_tokens;
  load.context_tokens = context_tokens_;
  // The engine manages its own KV memory. A shortage shows as a queue, which lowers the concurrency limit.
  load.pages = static_cast<uint32_t>(
      std::max<size_t>(index_.capacity_blocks(), size_t{context_tokens_} / tuning::block_tokens * 2));
  load.max_sequences = limit_.calls();
  load.step_tokens = speed_.step_tokens();
  load.sequences = static_cast<uint32_t>(entries_.size());
  load.cost = speed_.cost();
  // The engine does not report prefill progress, so an overdue prefill is taken to have 1/16 left.
  const double total_s = load.cost.prefill_s(0, load.prefill_tokens);
  load.prefill_s = std::max(total_s - Seconds(now - prefill_began_).count(), total_s / 16);
  // Engines do not say how large a block is, so this is typical of a large model's.
  load.page_bytes = tuning::block_tokens * (uint64_t{128} << 10);
  fill_upstream_load(load);
  return load;
}

}  // namespace reprise
