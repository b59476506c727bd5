#include "actors/upstream/upstream.hpp"

#include <fmt/format.h>

#include <charconv>
#include <ranges>

#include "actors/kv/event_publisher.hpp"
#include "actors/kv/tuning.hpp"
#include "actors/tuning.hpp"
#include "actors/upstream/health/health_monitor.hpp"
#include "actors/upstream/proxy/engine_request.hpp"
#include "actors/upstream/proxy/in_flight_tracker.hpp"
#include "actors/upstream/proxy/reply_scanner.hpp"
#include "actors/upstream/proxy/token_count.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/codec/upstream_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/tuning.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {
namespace {

/// The first whole events of a stream that go in one message.
std::string_view first_piece(std::string_view events) {
  const size_t end = events.find("\n\n", tuning::relayed_bytes);
  return end == events.npos ? events : events.substr(0, end + 2);
}

class Upstream : public CompositeActor {
 public:
  Upstream(UpstreamOptions options, UpstreamInfo card, uint32_t rank, const Address& discovery)
      : options_(std::move(options)), card_(std::move(card)), rank_(rank), discovery_(discovery) {}

 private:
  /// A job's request, and the way back to its session.
  struct ProxiedCall {
    Address session;
    Flow flow;
    std::unique_ptr<HttpTransfer> transfer;
    ReplyScanner scanner;
    uint32_t sent = 0;
    uint32_t credit = 0;
    bool is_paused = false;
    /// Its credit when it was last resumed.
    uint32_t resumed_credit = 0;
    /// When it last had any of the reply, or was resumed.
    Time stirred;
    /// Until the reply begins, if an overflow is to be counted.
    std::optional<HttpCall> request;
  };

  void start() override {
    on(&Upstream::on_retire);
    on(&Upstream::on_generate);
    on(&Upstream::on_credit);
    on(&Upstream::on_cancel);
    on_request(&Upstream::on_describe);
    on_request(&Upstream::on_count_tokens);
    docket_.emplace(card_, subscribe_to_events(), context_tokens(), options_.depth);
    monitor_.emplace(*this, options_, rank_, card_, *docket_, health_callbacks());
    monitor(discovery_);
    watch(role::connector);
    block_events_.start_heartbeat();
    after(tuning::block_beat, [this] { check_up(); });
  }

  std::optional<EventFeed> subscribe_to_events() try {
    if (!options_.open_events) return std::nullopt;
    events_ = options_.open_events(rank_, [this, door = door()](EventFrame frame) {
      door.post([this, frame = std::move(frame)] { on_frame(frame); });
    });
    return EventFeed(tuning::block_tokens, events_->can_replay());
  } catch (const Error& error) {
    events_failure_ = error.within("its KV events are out of reach").what();
    return std::nullopt;
  }

  uint32_t context_tokens() const {
    if (options_.context_tokens > 0) return options_.context_tokens;
    return card_.model.context_tokens > 0 ? card_.model.context_tokens : limits::model_context_tokens;
  }

  void check_up() {
    warn();
    end_hung_replies();
    after(tuning::block_beat, [this] { check_up(); });
  }

  /// The engine is alive for others. It is given long, since some hold a tool call back until it is whole.
  void end_hung_replies() {
    constexpr int patiences = 10;
    std::vector<AttemptId> hung;
    for (const auto& [id, relay] : relays_) {
      if (relay.sent > 0 && !relay.is_paused && now() - relay.stirred >= patiences * options_.patience)
        hung.push_back(id);
    }
    for (const AttemptId& id : hung)
      fail(id, {ErrorKind::upstream_error, "the engine has fallen silent on this call"});
  }

  std::string warning() {
    if (!events_failure_.empty()) return events_failure_;
    if (std::string warning = docket_->index().warning(); !warning.empty()) return warning;
    if (has_had_a_salt_ && !card_.isolates())
      return "it may ignore cache_salt, so tenants could share its cache and time each other's prompts";
    return {};
  }

  void warn() {
    const std::string present = warning();
    if (std::exchange(last_warning_, present) != present && !present.empty())
      log::warn("{}: {}", name(), present);
  }

  void on_joined(const Member& connector) override {
    // The engine has said which format its connector has, and this shows that to be linked to our shards.
    const std::optional<FormatId>& format = card_.connector_format;
    if (pooled_format_ || !format ||
        !connector.name.ends_with(fmt::format("-{:016x}", std::to_underlying(*format))))
      return;
    pooled_format_ = format;
    docket_->index().take_changes({});
    block_events_.publish_snapshot(docket_->index().snapshot(*format));
    for (const uint64_t type : {capnp::typeId<wire::LoadEvent>(), capnp::typeId<wire::TraitsEvent>()})
      publish(*present_state(type));
  }

  void on_down(const Address& peer) override {
    if (peer == discovery_) return quit();
    std::vector<AttemptId> orphans;
    for (auto [entry, end] = by_session_.equal_range(peer); entry != end; ++entry)
      orphans.push_back(entry->second);
    for (const AttemptId& id : orphans) drop(id);
    if (!orphans.empty()) publish_changes();
  }

  void on_generate(wire::Generate::Reader generate) {
    Job job = wire::read(generate);
    job.flow = message().flow;
    const AttemptId id = job.id;
    if (relays_.contains(id)) return;
    const ForwardedRequest errand = wire::read(generate.getErrand());
    Result<HttpCall> call = call_for(job, errand);
    if (!call) {
      reject(job.session, job.flow, id, call.error());
      docket_->pass_over(id);
      return publish_changes();
    }

    make_room();
    if (relays_.empty()) monitor_->note_progress();
    monitor(job.session);
    by_session_.emplace(job.session, id);
    ProxiedCall& relay =
        relays_.try_emplace(id, job.session, job.flow, nullptr, ReplyScanner(errand.streams)).first->second;
    relay.credit = job.credit_tokens;
    const std::optional<uint32_t> slot = docket_->open(std::move(job), errand, now());
    call->body_end += slot ? fmt::format(R"(,"id_slot":{}}})", *slot) : "}";
    if (errand.counts_overflow) relay.request = *call;
    relay.transfer = options_.client->send(*std::move(call), [this, id, door = door()](HttpProgress news) {
      door.post([this, id, news = std::move(news)]() mutable { on_news(id, std::move(news)); });
    });
    if (const std::optional<Duration> left = docket_->prefill_left(id)) {
      after(*left, [this, id] {
        docket_->prefilled(id, now());
        if (relays_.contains(id)) publish_changes();
      });
    }
    if (errand.is_salted && !std::exchange(has_had_a_salt_, true)) warn();
    publish_changes();
    count_down();
  }

  /// Keeps routers told of how much is left of a long prompt.
  void count_down() {
    constexpr std::chrono::milliseconds pause{100};
    if (is_counting_down_ || docket_->load(now()).prefill_s < Seconds(pause).count()) return;
    is_counting_down_ = true;
    after(pause, [this] {
      is_counting_down_ = false;
      publish_changes();
      count_down();
    });
  }

  /// Its body is still open. The error is why the job is refused.
  Result<HttpCall> call_for(const Job& job, const ForwardedRequest& errand) const try {
    if (cancelled_.contains(job.id)) throw Error::invalid("the job was cancelled");
    if (!message().bulk || job.prompt_tokens == 0)
      throw Error(ErrorKind::model_changed,
                  "the model has moved from built-in workers to upstreams; try again");
    if (is_retired()) throw Error::unavailable("the upstream is leaving");
    if (!errand.adapter.empty() &&
        !std::ranges::contains(card_.model.adapters, errand.adapter, &Adapter::name))
      throw Error::unavailable(fmt::format("the upstream lacks the adapter {}", in_quotes(errand.adapter)));
    HttpCall call = engine_request(card_, message().bulk, errand, job.max_tokens, context_tokens());
    call.headers.insert(0, monitor_->headers());
    return call;
  } catch (const Error& refusal) {
    return std::unexpected(refusal);
  }

  void on_news(const AttemptId& id, HttpProgress news) {
    const auto found = relays_.find(id);
    if (found == relays_.end()) return;
    ProxiedCall& relay = found->second;
    partial_bytes_ -= relay.scanner.partial_bytes();
    const std::string arrived = relay.scanner.push(std::move(news));
    partial_bytes_ += relay.scanner.partial_bytes();

    const bool is_whole = relay.scanner.has_ended() && !relay.scanner.failure();
    // A stream that fails as it opens has not begun, and so can be tried elsewhere.
    std::string_view events = relay.scanner.failure() && relay.sent == 0 ? std::string_view() : arrived;
    for (std::string_view piece; (piece = first_piece(events)).size() < events.size();
         events.remove_prefix(piece.size()))
      pass_on(id, relay, piece, false);
    if (is_whole) return pass_on(id, relay, events, true);
    if (!events.empty()) pass_on(id, relay, events, false);

    if (const std::optional<Error> failure = relay.scanner.failure()) return fail(id, *failure);
    if (relay.sent >= relay.credit && !std::exchange(relay.is_paused, true)) pause(id, relay);
    if (partial_bytes_ > limits::upstream_partial_bytes) end_largest_reply();
  }

  void end_largest_reply() {
    const auto largest = std::ranges::max_element(
        relays_, {}, [](const auto& entry) { return entry.second.scanner.partial_bytes(); });
    fail(AttemptId(largest->first),
         {ErrorKind::upstream_error,
          fmt::format("the engine's unfinished replies are over {} MiB, and this is the largest",
                      limits::upstream_partial_bytes >> 20)});
  }

  void pause(const AttemptId& id, ProxiedCall& relay) {
    relay.transfer->pause(true);
    after(limits::stalled_reader_wait, [this, id, credit = relay.credit] {
      const auto found = relays_.find(id);
      if (found == relays_.end() || !found->second.is_paused || found->second.resumed_credit > credit) return;
      stalled_.insert(id);
      publish_changes();
    });
  }

  /// For a job that a router has sent to the place of one whose reader has stopped.
  void make_room() {
    if (stalled_.empty() || relays_.size() < docket_->depth().calls()) return;
    const AttemptId id =
        std::ranges::min(stalled_, {}, [&](const AttemptId& each) { return relays_.at(each).stirred; });
    const ProxiedCall& relay = relays_.at(id);
    reject(relay.session, relay.flow, id,
           Error::overloaded("it was not being read, and another call was waiting for its place"));
    drop(id);
  }

  void pass_on(const AttemptId& id, ProxiedCall& relay, std::string_view events, bool is_last) {
    monitor_->note_progress();
    relay.stirred = now();
    relay.request.reset();
    const bool is_first = relay.sent == 0;
    Message relayed = Message::of<wire::Relayed>([&](auto out) {
      wire::write(out.initId(), id);
      out.setPosition(relay.sent++);
      out.setEvents(wire::binary(events));
      if (is_first) wire::write(out.initPrelude(), docket_->begun(id, now()));
      if (!is_last) return;
      UpstreamResult receipt = docket_->complete(id, relay.scanner.usage(), now());
      receipt.worker = name();
      receipt.closing = relay.scanner.take_closing();
      receipt.lacks_finish_reason = relay.scanner.lacks_finish_reason();
      wire::write(out.initReceipt(), receipt);
    });
    const auto [session, flow] = std::pair(relay.session, relay.flow);
    if (is_last) forget(id);
    // First, so that routers know of a reply's blocks before its client does.
    if (is_first || is_last) publish_changes();
    send(session, std::move(relayed), flow);
  }

  void fail(const AttemptId& id, const Error& error) {
    ProxiedCall& relay = relays_.at(id);
    const auto [session, flow] = std::pair(relay.session, relay.flow);
    const std::optional<HttpCall> request = std::move(relay.request);
    drop(id, error.remedy() == Remedy::back_off);
    // A probe would take a paused session's slot, and an engine that has answered with an error is alive.
    const bool is_alive = error.kind() == ErrorKind::upstream_error && card_.slots > 0;
    if (error.remedy() == Remedy::retry_elsewhere && !is_alive) monitor_->suspect(error);
    publish_changes();
    if (error.kind() != ErrorKind::context_overflow || !request) return reject(session, flow, id, error);
    // Agents compact by how far over they are, which vLLM's refusal does not say.
    being_counted_.insert(id);
    count(std::string(request->body) + request->body_end, [=, this](const Result<uint32_t>& tokens) {
      being_counted_.erase(id);
      const bool is_over = tokens && *tokens >= context_tokens();
      reject(session, flow, id, is_over ? Error::context_overflow(*tokens, context_tokens()) : error,
             tokens.value_or(0));
    });
  }

  void on_count_tokens(wire::CountTokens::Reader /*count*/) {
    if (!message().bulk) throw Error::invalid("there is no request to count");
    count(std::string(message().bulk.text()), [this, question = message()](const Result<uint32_t>& tokens) {
      reply(question, tokens ? Message::of<wire::TokenCount>([&](auto out) { out.setTokens(*tokens); })
                             : Message::of(tokens.error()));
    });
  }

  void count(std::string request, std::function<void(const Result<uint32_t>&)> done) {
    spawn(make_engine_counter(options_.client, card_.kind, std::move(request),
                              [door = door(), done = std::move(done)](Result<uint32_t> tokens) {
                                door.post([done, tokens = std::move(tokens)] { done(tokens); });
                              }));
  }

  void reject(const Address& session, const Flow& flow, const AttemptId& id, const Error& error,
              uint32_t prompt_tokens = 0) {
    send(session, Message::of<wire::Rejected>([&](auto out) {
           wire::write(out.initId(), id);
           wire::write(out.initError(), error);
           out.setContextTokens(context_tokens());
           out.setPromptTokens(prompt_tokens);
         }),
         flow);
  }

  void drop(const AttemptId& id, bool engine_was_full = false) {
    docket_->drop(id, now(), engine_was_full);
    forget(id);
  }

  void forget(const AttemptId& id) {
    const auto [first, end] = by_session_.equal_range(relays_.at(id).session);
    by_session_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second == id; }));
    partial_bytes_ -= relays_.at(id).scanner.partial_bytes();
    stalled_.erase(id);
    relays_.erase(id);
  }

  void on_credit(wire::Credit::Reader credit) {
    const AttemptId id = wire::read(credit.getId());
    if (being_counted_.contains(id)) return;
    const auto found = relays_.find(id);
    if (found == relays_.end())
      return reject(message().sender, message().flow, id,
                    Error::unavailable("the upstream does not have this job"));
    ProxiedCall& relay = found->second;
    relay.credit = std::max(relay.credit, credit.getTokens());
    if (relay.sent >= relay.credit || !std::exchange(relay.is_paused, false)) return;
    relay.transfer->pause(false);
    relay.resumed_credit = relay.credit;
    relay.stirred = now();
    if (stalled_.erase(id) > 0) publish_changes();
  }

  void on_cancel(wire::Cancel::Reader cancel) {
    const AttemptId id = wire::read(cancel.getId());
    if (!relays_.contains(id)) return cancelled_.insert(id);
    drop(id);
    publish_changes();
  }

  void on_frame(const EventFrame& frame) {
    if (!events_) return;
    if (const std::optional<uint64_t> first = docket_->index().accept(frame)) events_->replay_from(*first);
    publish_blocks();
  }

  void on_retire(wire::Retire::Reader /*retire*/) { monitor_->retire(); }
  bool is_retired() const { return monitor_->health() == EngineHealth::retired; }

  HealthMonitor::Callbacks health_callbacks() {
    const auto on_change = [this] {
      if (is_retired()) events_.reset();  // Its successor may need the port.
      publish_changes();
    };
    const auto on_new_adapters = [this] {
      docket_->index().forget_guesses();  // One may have new weights under its old name.
      publish_blocks();
      publish(*present_state(capnp::typeId<wire::TraitsEvent>()));
    };
    const auto on_eject = [this](const Error& cause) {
      send(discovery_, Message::of<wire::Ejected>([&](auto out) { out.setReason(cause.what()); }));
    };
    const auto on_stall = [this](const Error& cause) {
      while (!relays_.empty()) fail(AttemptId(relays_.begin()->first), cause);
    };
    return {on_change, on_new_adapters, on_eject, on_stall};
  }

  FormatId format() const { return pooled_format_.value_or(own_format_); }

  void publish_blocks() { block_events_.publish(docket_->index().take_changes(format())); }

  void publish_changes() {
    publish_blocks();
    publish(load_event(load(), docket_->take_reports()));
    // A moment later, so that its last messages are not overtaken by the news of its end.
    if (is_retired() && relays_.empty()) after(tuning::upstream_farewell, [this] { quit(); });
  }

  Load load() const {
    Load load = docket_->load(now());
    load.format = format();
    load.max_sequences += static_cast<uint32_t>(stalled_.size());
    load.state = is_retired() ? WorkerState::draining : WorkerState::serving;
    load.is_paused = monitor_->health() == EngineHealth::suspect;
    return load;
  }

  UpstreamTraits traits() const {
    UpstreamTraits traits{context_tokens(), options_.tokenizer, {}, card_.features};
    if (traits.tokenizer.empty() && (options_.open_events || pooled_format_))
      traits.tokenizer = card_.model.root.empty() ? card_.model.name : card_.model.root;
    for (const Adapter& adapter : card_.model.adapters) traits.adapters.push_back(adapter.name);
    return traits;
  }

  std::optional<Message> present_state(uint64_t type) override {
    if (type == capnp::typeId<wire::LoadEvent>()) return load_event(load());
    if (type == capnp::typeId<wire::TraitsEvent>())
      return Message::of<wire::TraitsEvent>([&](auto out) { wire::write(out, traits()); });
    if (type != capnp::typeId<wire::BlockEvent>()) return std::nullopt;
    return block_events_.snapshot(docket_->index().snapshot(format()));
  }

  void on_describe(wire::Describe::Reader /*describe*/) {
    constexpr std::array standings{"serving", "being probed", "leaving"};
    JsonWriter json;
    json.object([&] {
      json.field("url", options_.url);
      json.field("engine", to_string(card_.kind));
      json.field("state", standings.at(std::to_underlying(monitor_->health())));
      json.field("context_tokens", context_tokens());
      json.field("calls", relays_.size());
      json.field("depth", docket_->depth().calls());
      docket_->index().describe(json);
      json.field("pooled", pooled_format_.has_value());
      json.field("isolates", card_.isolates());
      json.key("lacks").array([&] {
        for (const std::string& flag : card_.lacks(static_cast<bool>(options_.open_events))) json.value(flag);
      });
      json.field("warning", warning());
    });
    reply(Message::of<wire::Description>([&](auto out) { out.setJson(wire::text(json.text())); }));
  }

  UpstreamOptions options_;
  UpstreamInfo card_;
  uint32_t rank_;
  Address discovery_;
  FormatId own_format_ = format_id("an upstream's blocks of " + card_.model.name);
  /// That of the blocks which its connector keeps on the shards.
  std::optional<FormatId> pooled_format_;
  std::unique_ptr<EventSocket> events_;
  std::optional<InFlightTracker> docket_;
  std::optional<HealthMonitor> monitor_;
  std::map<AttemptId, ProxiedCall> relays_;
  std::multimap<Address, AttemptId> by_session_;
  /// The relays whose readers have stopped. Routers are told that their places are free.
  std::set<AttemptId> stalled_;
  /// Jobs that the engine has refused as too long, whose sessions are told once the prompt is counted.
  std::set<AttemptId> being_counted_;
  size_t partial_bytes_ = 0;
  RecentSet<AttemptId> cancelled_{tuning::remembered_cancels};
  BlockEventPublisher block_events_{*this};
  bool has_had_a_salt_ = false;
  bool is_counting_down_ = false;
  std::string events_failure_;
  std::string last_warning_;
};

}  // namespace

std::unique_ptr<Actor> make_upstream(UpstreamOptions options, UpstreamInfo card, uint32_t rank,
                                     const Address& keeper) {
  return std::make_unique<Upstream>(std::move(options), std::move(card), rank, keeper);
}

}  // namespace reprise
