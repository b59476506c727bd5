#include "actors/session/backends/upstream/upstream_backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "actors/session/backends/upstream/chat_body.hpp"
#include "actors/session/backends/upstream/refused_media.hpp"
#include "actors/text/chat/reasoning_effort.hpp"
#include "actors/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

/// Hashes the tenant's scope with the client's salt, so that no client can forge another tenant's salt.
std::string upstream_salt(const Call& call) {
  if (call.cache_scope.empty() && call.cache_salt.empty()) return {};
  const BlockKey digest = root_key(call.cache_scope, call.cache_salt);
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

uint32_t scaled(uint32_t tokens, double scale) {
  return static_cast<uint32_t>(std::min(std::round(tokens * scale), 4e9));
}

JsonDocument parse_unclosed_object(std::string_view body) {
  return JsonDocument(std::string(body) + '}');
}

std::string without_closing_brace(std::string object) {
  object.pop_back();
  return object;
}

std::string without_token_limit(std::string_view body) {
  JsonWriter json;
  json.object(
      [&] { json.members(parse_unclosed_object(body).root(), {"max_tokens", "max_completion_tokens"}); });
  return without_closing_brace(json.take());
}

}  // namespace

UpstreamBackend::UpstreamBackend(CallId id, Call call, Bulk body, const Address& session, SessionState& state,
                                 WallTime date)
    : state_(state),
      model_(state.model),
      last_scale_(state.token_scale),
      body_(std::move(body)),
      avoid_(model_->incompatible_workers) {
  History& history = state.history;
  const Forwarding& forwarding = call.forwarding;
  const UpstreamPool& pool = *model_->upstream;
  if (!forwarding.adapter.empty()) {
    const auto lacking = pool.workers_without_adapter.find(forwarding.adapter);
    if (lacking == pool.workers_without_adapter.end())
      throw Error::invalid(fmt::format("no upstream has the adapter {}", in_quotes(forwarding.adapter)),
                           "model");
    avoid_.insert(avoid_.end(), lacking->second.begin(), lacking->second.end());
  }
  auto* chat = std::get_if<Chat>(&call.prompt);
  adapt_to_engines(call, pool.features);
  const bool has_limit = call.generation.max_tokens != Generation().max_tokens;
  body_has_limit_ = forwarding.is_passthrough && has_limit;
  if (!forwarding.is_passthrough) {
    check_limits(call);
    if (chat != nullptr) template_kwargs_ = chat->variables;
    reasoning_budget_field_ = pool.features.budget_field;
    set_body(chat_body(call, forwarding.adapter.empty() ? model_->name : forwarding.adapter));
    reader_ = std::make_unique<ChunkReader>(call.generation.choices);
  }

  // Root the keys in the salt and adapter that the engine is sent, since its KV events and connector know
  // only those.
  call.cache_salt = upstream_salt(call);
  call.cache_scope = forwarding.adapter;
  local_usage_ = history.advance(call, date);
  forwarded_ = {.is_chat = chat != nullptr,
                .adapter = forwarding.adapter,
                .streams = !forwarding.is_passthrough || forwarding.streams,
                .is_exact = history.is_exact(),
                .is_salted = !call.cache_salt.empty(),
                .has_slot_id = forwarding.has_slot_id,
                .needs_max_tokens = !forwarding.is_passthrough && has_limit,
                .trace = forwarding.trace,
                .count_tokens_on_overflow = chat == nullptr || !has_limit};
  // Code has more tokens per byte than the approximation assumes.
  constexpr double usual_scale = 1.125;
  forwarded_.context_tokens =
      scaled(local_usage_.prompt_tokens, forwarded_.is_exact ? 1 : std::max(last_scale_, usual_scale));
  fixed_fields_ = forwarding.fields.value_or("") + constraint_fields(call.generation);
  if (forwarded_.is_salted) fixed_fields_ += fmt::format(R"(,"cache_salt":"{}")", call.cache_salt);
  set_fields();
  job_ = {.flow = call.flow,
          .session = session,
          .prompt_tokens = local_usage_.prompt_tokens,
          .keys = history.keys(),
          .max_tokens = call.generation.max_tokens,
          .quota = call.quota,
          .class_is_inferred = call.class_is_inferred,
          .retention = SessionState::retention_of(call, history.continues())};

  if (!history.is_tokenized() && model_->tokenizer)
    model_ = std::make_shared<const TextModel>(
        TextModel{.name = model_->name, .context_tokens = model_->context_tokens});
  const std::string requested_model = forwarded_.adapter.empty() ? model_->name : forwarded_.adapter;
  analysis() = state.previous_call.record(id, std::move(call), requested_model, history, date);
}

void UpstreamBackend::set_fields() {
  forwarded_.fields = fixed_fields_ + template_fields(template_kwargs_, reasoning_budget_field_);
}

void UpstreamBackend::set_body(std::string body) {
  body_ = Bulk::of(std::make_shared<std::string>(std::move(body)));
}

bool UpstreamBackend::lower_effort(const Error& refusal) {
  std::optional<std::string> fallback = with_fallback_effort(template_kwargs_, refusal);
  if (!fallback) return false;
  template_kwargs_ = *std::move(fallback);
  set_fields();
  return true;
}

bool UpstreamBackend::leave_out_media(const Error& refusal) {
  if (!forwarded_.is_chat || !is_about_media(refusal)) return false;
  std::optional<std::string> fallback =
      without_refused_media(parse_unclosed_object(body_.text()).root(), refusal);
  if (!fallback) return false;
  set_body(without_closing_brace(*std::move(fallback)));
  return true;
}

/// Handles an overflow in which only `max_tokens` may not fit beside the prompt, by letting the context bound
/// the reply.
bool UpstreamBackend::fit_limit_to_context(const AttemptFailure& overflow) {
  if (forwarded_.is_chat) {
    if (std::exchange(forwarded_.count_tokens_on_overflow, true)) return false;
    has_dropped_limit_ = true;
  } else {
    // With no limit, a completion would have 16 tokens. SGLang keeps two tokens of its context free.
    const uint32_t room =
        overflow.context_tokens - std::min(overflow.context_tokens, overflow.prompt_tokens + 2);
    if (overflow.prompt_tokens == 0 || room == 0 || job_.max_tokens <= room) return false;
    job_.max_tokens = room;
  }
  if (std::exchange(body_has_limit_, false)) set_body(without_token_limit(body_.text()));
  forwarded_.needs_max_tokens = !forwarded_.is_chat;
  return true;
}

JobRequest UpstreamBackend::request(uint32_t /*choice*/) {
  return {model_->name, job_, avoid_, &forwarded_, &body_};
}

Result<Duration> UpstreamBackend::retry(const AttemptFailure& failure, std::span<const Address> /*workers*/) {
  const Error& cause = failure.cause;
  if (relayed_ > 0) return std::unexpected(cause.within("the reply was cut off"));
  const bool is_last_attempt = failure.id.attempt >= limits::fruitless_attempts;
  const bool has_overflowed = cause.kind() == ErrorKind::context_overflow && failure.context_tokens > 0;
  if (!is_last_attempt && cause.remedy() == Remedy::fix_request &&
      (has_overflowed ? fit_limit_to_context(failure) : lower_effort(cause) || leave_out_media(cause)))
    return Duration();
  if (std::exchange(has_dropped_limit_, false)) {
    forwarded_.needs_max_tokens = true;  // The next engine may have room for the limit.
    forwarded_.count_tokens_on_overflow = false;
  }

  // Retry an overflow only if some upstream has a longer context.
  const bool may_fit_elsewhere = has_overflowed && failure.context_tokens < model_->context_tokens;
  if (may_fit_elsewhere) {
    forwarded_.context_tokens = std::max(forwarded_.context_tokens, failure.context_tokens);
  } else if (cause.remedy() == Remedy::fix_request) {
    return std::unexpected(cause);
  }
  // The request may be what made the engine fail, so few others are exposed to it.
  const bool is_out_of_retries =
      cause.kind() == ErrorKind::upstream_error && ++engine_failures_ > limits::engine_retries;
  // Honour an engine's Retry-After once the router has no other engine to offer.
  const bool must_wait =
      cause.retry_after() > Duration::zero() && std::ranges::contains(avoid_, failure.worker);
  if (is_out_of_retries || must_wait || is_last_attempt) return std::unexpected(cause);
  if (failure.worker) avoid_.push_back(failure.worker);
  return backoff(failure.id.attempt);
}

void UpstreamBackend::begin(FirstTokenInfo first_token_info, Time now) {
  body_ = {};
  begun_ = now;
  const std::vector<RouteOption>& options = first_token_info.route.options;
  for (const RouteOption& option : options) {
    const uint32_t there = option.cached_tokens.total();
    const uint32_t here = options.front().cached_tokens.total();
    first_token_info.unfetched_tokens =
        std::max(first_token_info.unfetched_tokens, there - std::min(there, here));
  }
  const double prefill_s = first_token_info.prefill_s;
  analysis().observe(
      {.device_s = forwarded_.streams ? prefill_s : 0, .first_token_info = std::move(first_token_info)}, now);
}

Result<std::vector<Delta>> UpstreamBackend::accept(WorkerOutput output, Time now) try {
  if (output.progress.first_token_info) begin(*std::move(output.progress.first_token_info), now);
  const std::string_view events = output.events;
  std::optional<UpstreamResult>& result = output.result;
  ++relayed_;
  std::vector<Delta> deltas;
  if (reader_) {
    deltas = reader_->read(events);
    if (result) std::ranges::move(reader_->finish(job_.max_tokens, *result), std::back_inserter(deltas));
  } else {
    if (!events.empty()) deltas.push_back({.passthrough_bytes = std::string(events)});
    if (result)
      deltas.push_back({.finish = result->lacks_finish_reason ? Finish::length : Finish::stop,
                        .passthrough_bytes = std::move(result->closing)});
  }
  if (result) analysis().observe({.position = 1, .device_s = result->device_s}, now);
  result_ = std::move(result);
  if (result_) state_.token_scale = token_scale();
  return deltas;
} catch (const Error& error) {
  return std::unexpected(Error(ErrorKind::upstream_error, error.what()));
}

double UpstreamBackend::token_scale() const {
  const uint32_t reported = result_->usage.prompt_tokens;
  return reported == 0 ? 1 : static_cast<double>(reported) / job_.prompt_tokens;
}

Usage UpstreamBackend::usage_in_job_tokens(double scale) const {
  Usage usage = local_usage_;
  // An engine reuses only whole blocks of its own size, and approximate tokens omit the generation prompt.
  const uint32_t slack =
      result_->engine_block_tokens - 1 + (forwarded_.is_exact ? 0 : tuning::reply_opening_tokens);
  const std::optional<uint32_t> reported = result_->usage.cached_tokens;
  const uint32_t cached = reported ? scaled(*reported + slack, 1 / scale) : analysis().shared_tokens();
  usage.cached_tokens = std::min(cached, usage.prompt_tokens - 1);
  return usage;
}

bool UpstreamBackend::should_compare_with_related() const {
  return analysis().should_compare_with_related(usage_in_job_tokens(token_scale()));
}

Usage UpstreamBackend::usage(const std::optional<ReusablePrefix>& related) const {
  const EngineUsage& reported = result_->usage;
  Usage usage = local_usage_;
  if (reported.prompt_tokens > 0) usage.prompt_tokens = reported.prompt_tokens;
  usage.cached_tokens = reported.cached_tokens.value_or(0);
  usage.written_tokens = reported.written_tokens;
  // A server that reports no usage has sent at least a token in each chunk.
  usage.completion_tokens =
      reported.prompt_tokens == 0 && reader_ ? reader_->chunks() : reported.completion_tokens;
  usage.reasoning_tokens = reported.reasoning_tokens;
  usage.worker = result_->worker;
  // An engine does not report the tier of its cached tokens, so assume the predicted tiers.
  uint32_t unplaced =
      usage.cached_tokens - std::min(usage.cached_tokens, result_->predicted_tokens[Tier::device]);
  for (const Tier tier : {Tier::shard, Tier::disk})
    unplaced -= usage.cached_by_tier[tier] = std::min(unplaced, result_->predicted_tokens[tier]);
  usage.cached_by_tier[Tier::device] = usage.cached_tokens - usage.cached_by_tier.total();
  analysis().account(usage);

  // Use the previous call's scale: the cached tokens are its prompt, which may tokenize more densely than the
  // new text.
  const double scale = last_scale_ > 0 ? last_scale_ : token_scale();
  const Usage counted = usage_in_job_tokens(scale);
  const std::optional<Miss> miss =
      related ? analysis().miss_against(*related, counted, *model_) : analysis().miss(counted, *model_);
  if (miss) usage.miss = in_engine_tokens(*miss, counted, scale);
  return usage;
}

Miss UpstreamBackend::in_engine_tokens(Miss miss, const Usage& counted, double scale) const {
  const uint32_t offered = scaled(counted.cached_tokens + miss.missed_tokens, scale);
  const uint32_t cached = result_->usage.cached_tokens.value_or(scaled(counted.cached_tokens, scale));
  if (miss.reason == MissReason::evicted &&
      result_->predicted_tokens.total() >= counted.cached_tokens + miss.missed_tokens / 2)
    miss.reason = MissReason::upstream_recomputed;
  miss.token = miss.reason >= MissReason::evicted ? cached : scaled(miss.token, scale);
  miss.missed_tokens = offered - std::min(offered, cached);
  return miss;
}

std::optional<Usage> UpstreamBackend::partial_usage(Time now) const {
  if (relayed_ == 0) return std::nullopt;
  if (result_) return usage(std::nullopt);
  Usage usage = local_usage_;
  analysis().account(usage);
  usage.timing.decode_s = Seconds(now - begun_).count();
  if (!usage.route.options.empty()) usage.cached_by_tier = usage.route.options.front().cached_tokens;
  usage.cached_tokens = usage.cached_by_tier.total();
  return usage;
}

}  // namespace reprise
