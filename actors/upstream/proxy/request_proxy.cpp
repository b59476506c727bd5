#include "actors/upstream/proxy/request_proxy.hpp"

#include <ranges>

#include <fmt/format.h>

#include "actors/upstream/proxy/engine_fields.hpp"
#include "actors/upstream/proxy/token_count.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/codec/upstream_wire.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

/// The first whole events of a stream that go in one message.
std::string_view first_piece(std::string_view events) {
  const size_t end = events.find("\n\n", tuning::relayed_bytes);
  return end == events.npos ? events : events.substr(0, end + 2);
}

void rename_adapter(HttpCall& call, const std::string& adapter, const std::string& engine_name) {
  if (engine_name == adapter) return;
  const auto opening_for = [](std::string_view model) { return R"({"model":)" + json_string(model); };
  const std::string opening = opening_for(adapter);
  if (!call.body.starts_with(opening))
    throw Error::unavailable("the request does not begin with its adapter");
  const auto renamed = std::make_shared<std::string>(opening_for(engine_name));
  call.body = renamed->append(call.body.substr(opening.size()));
  call.body_owner = renamed;
}

}  // namespace

bool RequestProxy::forward(Job job, const ForwardedRequest& forwarded, const Bulk& body) {
  const AttemptId id = job.id;
  if (calls_.contains(id)) return false;
  Result<HttpCall> call = make_http_request(job, forwarded, body);
  if (!call) {
    reject(job.session, job.flow, id, call.error());
    tracker_.report_rejected(id);
    on_change_();
    return false;
  }

  preempt_stalled_call();
  if (calls_.empty()) monitor_.note_progress();
  actor_.monitor(job.session);
  by_session_.emplace(job.session, id);
  ProxiedCall& proxied =
      calls_.try_emplace(id, job.session, job.flow, nullptr, ReplyScanner(forwarded.streams)).first->second;
  proxied.credit = job.credit_tokens;
  const std::optional<uint32_t> slot = tracker_.open(std::move(job), forwarded, actor_.now());
  call->body_end += slot ? fmt::format(R"(,"id_slot":{}}})", *slot) : "}";
  if (forwarded.count_tokens_on_overflow) proxied.request = *call;
  auto listener = actor_.door().wrap(std::bind_front(&RequestProxy::on_progress, this, id));
  proxied.transfer = options_.client->send(*std::move(call), std::move(listener));
  if (const std::optional<Duration> left = tracker_.prefill_left(id)) {
    actor_.after(*left, [this, id] {
      tracker_.prefilled(id, actor_.now());
      if (calls_.contains(id)) on_change_();
    });
  }
  on_change_();
  return true;
}

Result<HttpCall> RequestProxy::make_http_request(const Job& job, const ForwardedRequest& forwarded,
                                                 const Bulk& body) const try {
  if (cancelled_.contains(job.id)) throw Error::invalid("the job was cancelled");
  if (!body || job.prompt_tokens == 0)
    throw Error(ErrorKind::model_changed,
                "the model has moved from built-in workers to upstreams; try again");
  if (monitor_.health() == EngineHealth::retired) throw Error::unavailable("the upstream is leaving");
  if (!forwarded.adapter.empty() &&
      !std::ranges::contains(info_.model.adapters, forwarded.adapter, &Adapter::name))
    throw Error::unavailable(fmt::format("the upstream lacks the adapter {}", in_quotes(forwarded.adapter)));

  HttpCall call{.path = forwarded.is_chat ? "/v1/chat/completions" : "/v1/completions",
                .headers = monitor_.headers() + forwarded.trace.headers(),
                .body = body.text(),
                .body_owner = std::make_shared<const Bulk>(body),
                .body_end = fields_for_engine(info_.kind, forwarded.fields)};
  // With no limit, a chat's reply runs until the context is full.
  if (forwarded.needs_max_tokens && (job.max_tokens < context_tokens_ || !forwarded.is_chat))
    call.body_end += fmt::format(R"(,"max_tokens":{})", job.max_tokens);
  if (!forwarded.adapter.empty()) rename_adapter(call, forwarded.adapter, info_.name_of(forwarded.adapter));
  return call;
} catch (const Error& refusal) {
  return std::unexpected(refusal);
}

void RequestProxy::on_progress(const AttemptId& id, HttpProgress progress) {
  const auto found = calls_.find(id);
  if (found == calls_.end()) return;
  ProxiedCall& proxied = found->second;
  buffered_reply_bytes_ -= proxied.scanner.partial_bytes();
  const std::string arrived = proxied.scanner.push(std::move(progress));
  buffered_reply_bytes_ += proxied.scanner.partial_bytes();

  const bool is_complete = proxied.scanner.has_ended() && !proxied.scanner.failure();
  // A stream that fails as it opens has not begun, and so can be tried elsewhere.
  std::string_view events = proxied.scanner.failure() && proxied.sent == 0 ? std::string_view() : arrived;
  for (std::string_view piece; (piece = first_piece(events)).size() < events.size();
       events.remove_prefix(piece.size()))
    relay(id, proxied, piece, false);
  if (is_complete) return relay(id, proxied, events, true);
  if (!events.empty()) relay(id, proxied, events, false);

  if (const std::optional<Error> failure = proxied.scanner.failure()) return fail(id, *failure);
  if (proxied.sent >= proxied.credit && !std::exchange(proxied.is_paused, true)) pause(id, proxied);
  if (buffered_reply_bytes_ > limits::upstream_partial_bytes) end_largest_reply();
}

void RequestProxy::end_largest_reply() {
  const auto largest = std::ranges::max_element(
      calls_, {}, [](const auto& entry) { return entry.second.scanner.partial_bytes(); });
  fail(AttemptId(largest->first),
       {ErrorKind::upstream_error,
        fmt::format("the engine's unfinished replies are over {} MiB, and this is the largest",
                    limits::upstream_partial_bytes >> 20)});
}

void RequestProxy::pause(const AttemptId& id, ProxiedCall& proxied) {
  proxied.transfer->pause(true);
  actor_.after(limits::stalled_reader_wait, [this, id, credit = proxied.credit] {
    const auto found = calls_.find(id);
    if (found == calls_.end() || !found->second.is_paused || found->second.resumed_credit > credit) return;
    stalled_.insert(id);
    on_change_();
  });
}

void RequestProxy::preempt_stalled_call() {
  if (stalled_.empty() || calls_.size() < tracker_.concurrency_limit().calls()) return;
  const AttemptId id =
      std::ranges::min(stalled_, {}, [&](const AttemptId& each) { return calls_.at(each).last_active; });
  const ProxiedCall& proxied = calls_.at(id);
  reject(proxied.session, proxied.flow, id,
         Error::overloaded("the client stopped reading while the upstream was at its concurrency limit"));
  drop(id);
}

void RequestProxy::relay(const AttemptId& id, ProxiedCall& proxied, std::string_view events, bool is_last) {
  monitor_.note_progress();
  proxied.last_active = actor_.now();
  proxied.request.reset();
  const bool is_first = proxied.sent == 0;
  Message relayed = Message::of<wire::Relayed>([&](auto out) {
    wire::write(out.initId(), id);
    out.setPosition(proxied.sent++);
    out.setEvents(wire::binary(events));
    if (is_first) wire::write(out.initPrelude(), tracker_.first_token_arrived(id, actor_.now()));
    if (!is_last) return;
    UpstreamResult result = tracker_.complete(id, proxied.scanner.usage(), actor_.now());
    result.worker = actor_.name();
    result.closing = proxied.scanner.take_closing();
    result.lacks_finish_reason = proxied.scanner.lacks_finish_reason();
    wire::write(out.initReceipt(), result);
  });
  const auto [session, flow] = std::pair(proxied.session, proxied.flow);
  if (is_last) forget(id);
  // Publish first, so that routers know of a reply's blocks before its client does.
  if (is_first || is_last) on_change_();
  actor_.send(session, std::move(relayed), flow);
}

void RequestProxy::fail(const AttemptId& id, const Error& error) {
  ProxiedCall& proxied = calls_.at(id);
  const auto [session, flow] = std::pair(proxied.session, proxied.flow);
  const std::optional<HttpCall> request = std::move(proxied.request);
  drop(id, error.remedy() == Remedy::back_off);
  // On llama-server a probe would evict an idle session's slot, and an engine that has answered with an error
  // is alive.
  const bool is_alive = error.kind() == ErrorKind::upstream_error && info_.slots > 0;
  if (error.remedy() == Remedy::retry_elsewhere && !is_alive) monitor_.suspect(error);
  on_change_();
  if (error.kind() != ErrorKind::context_overflow || !request) return reject(session, flow, id, error);
  // Count the prompt: agents compact by how far over the limit they are, and vLLM's error does not say.
  being_counted_.insert(id);
  count_tokens(std::string(request->body) + request->body_end, [=, this](const Result<uint32_t>& tokens) {
    being_counted_.erase(id);
    const bool is_over = tokens && *tokens >= context_tokens_;
    reject(session, flow, id, is_over ? Error::context_overflow(*tokens, context_tokens_) : error,
           tokens.value_or(0));
  });
}

void RequestProxy::count_tokens(std::string request, std::function<void(const Result<uint32_t>&)> done) {
  actor_.spawn(make_token_counter(options_.client, info_.kind, std::move(request),
                                  actor_.door().wrap(std::move(done))));
}

void RequestProxy::reject(const Address& session, const Flow& flow, const AttemptId& id, const Error& error,
                          uint32_t prompt_tokens) {
  actor_.send(session, Message::of<wire::Rejected>([&](auto out) {
                wire::write(out.initId(), id);
                wire::write(out.initError(), error);
                out.setContextTokens(context_tokens_);
                out.setPromptTokens(prompt_tokens);
              }),
              flow);
}

void RequestProxy::drop(const AttemptId& id, bool engine_was_full) {
  tracker_.drop(id, actor_.now(), engine_was_full);
  forget(id);
}

void RequestProxy::forget(const AttemptId& id) {
  const auto [first, end] = by_session_.equal_range(calls_.at(id).session);
  by_session_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second == id; }));
  buffered_reply_bytes_ -= calls_.at(id).scanner.partial_bytes();
  stalled_.erase(id);
  calls_.erase(id);
}

void RequestProxy::grant_credit(const Address& session, const Flow& flow, const AttemptId& id,
                                uint32_t credit) {
  if (being_counted_.contains(id)) return;
  const auto found = calls_.find(id);
  if (found == calls_.end())
    return reject(session, flow, id, Error::unavailable("the upstream does not have this job"));
  ProxiedCall& proxied = found->second;
  proxied.credit = std::max(proxied.credit, credit);
  if (proxied.sent >= proxied.credit || !std::exchange(proxied.is_paused, false)) return;
  proxied.transfer->pause(false);
  proxied.resumed_credit = proxied.credit;
  proxied.last_active = actor_.now();
  if (stalled_.erase(id) > 0) on_change_();
}

void RequestProxy::cancel(const AttemptId& id) {
  if (!calls_.contains(id)) return cancelled_.insert(id);
  drop(id);
  on_change_();
}

void RequestProxy::end_hung_replies() {
  constexpr int stall_timeouts = 10;
  std::vector<AttemptId> hung;
  for (const auto& [id, proxied] : calls_) {
    if (proxied.sent > 0 && !proxied.is_paused &&
        actor_.now() - proxied.last_active >= stall_timeouts * options_.stall_timeout)
      hung.push_back(id);
  }
  for (const AttemptId& id : hung)
    fail(id, {ErrorKind::upstream_error, "the engine stopped sending this reply"});
}

void RequestProxy::fail_all(const Error& cause) {
  while (!calls_.empty()) fail(AttemptId(calls_.begin()->first), cause);
}

void RequestProxy::drop_calls_of(const Address& session) {
  const auto [first, end] = by_session_.equal_range(session);
  const auto orphans =
      std::ranges::subrange(first, end) | std::views::values | std::ranges::to<std::vector>();
  for (const AttemptId& id : orphans) drop(id);
  if (!orphans.empty()) on_change_();
}

}  // namespace reprise
