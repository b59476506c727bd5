#include "actors/upstream/upstream.hpp"

#include <fmt/format.h>

#include <charconv>
#include <ranges>

#include "actors/upstream/attendant.hpp"
#include "actors/upstream/docket.hpp"
#include "actors/upstream/reply_scanner.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/recent_set.hpp"
#include "schema/tuning.hpp"
#include "schema/upstream_wire.hpp"

namespace reprise {
namespace {

/// A connector's name ends in the format of its blocks.
std::optional<FormatId> format_of(const Member& connector) {
  const std::string_view digits = std::string_view(connector.name).substr(connector.name.rfind('-') + 1);
  uint64_t format = 0;
  const bool is_whole = std::from_chars(digits.begin(), digits.end(), format, 16).ptr == digits.end();
  return is_whole ? std::optional(FormatId{format}) : std::nullopt;
}

class Upstream : public Attendant {
 public:
  Upstream(UpstreamOptions options, EngineCard card, uint32_t rank, const Address& keeper)
      : Attendant(std::move(options), std::move(card), rank, keeper) {}

 private:
  /// A job's request, and the way back to its session.
  struct Relay {
    Address session;
    Flow flow;
    std::unique_ptr<HttpTransfer> transfer;
    ReplyScanner scanner;
    uint32_t sent = 0;
    uint32_t credit = 0;
    bool is_paused = false;
    /// When it last had any of the reply, or was resumed.
    Time stirred;
  };

  void start() override {
    Attendant::start();
    on(&Upstream::on_generate);
    on(&Upstream::on_credit);
    on(&Upstream::on_cancel);
    on_request(&Upstream::on_describe);
    docket_.emplace(card(), subscribe_to_events(), context_tokens(), options().depth);
    watch(role::connector);
    after(tuning::block_beat, [this] { beat(); });
  }

  std::optional<EventFeed> subscribe_to_events() try {
    if (!options().open_events) return std::nullopt;
    events_ = options().open_events(rank(), [this, door = door()](EventFrame frame) {
      door.post([this, frame = std::move(frame)] { on_frame(frame); });
    });
    return EventFeed(tuning::block_tokens, events_->can_replay());
  } catch (const Error& error) {
    events_failure_ = error.within("its KV events are out of reach").what();
    return std::nullopt;
  }

  uint32_t context_tokens() const {
    if (options().context_tokens > 0) return options().context_tokens;
    return card().model.context_tokens > 0 ? card().model.context_tokens : limits::model_context_tokens;
  }

  void beat() {
    publish(Message::of<wire::BlockEvent>([&](auto out) { out.setNumber(++block_events_); }));
    warn();
    end_hung_replies();
    after(tuning::block_beat, [this] { beat(); });
  }

  /// The engine is alive for others. It is given long, since some hold a tool call back until it is whole.
  void end_hung_replies() {
    constexpr int patiences = 10;
    std::vector<AttemptId> hung;
    for (const auto& [id, relay] : relays_) {
      if (relay.sent > 0 && !relay.is_paused && now() - relay.stirred >= patiences * options().patience)
        hung.push_back(id);
    }
    for (const AttemptId& id : hung)
      fail(id, {Remedy::retry_elsewhere, "the engine has fallen silent on this call", "upstream_error"});
  }

  std::string warning() {
    if (!events_failure_.empty()) return events_failure_;
    if (std::string warning = docket_->index().warning(); !warning.empty()) return warning;
    if (has_had_a_salt_ && !card().isolates())
      return "it may ignore cache_salt, so tenants could share its cache and time each other's prompts";
    return {};
  }

  void warn() {
    const std::string present = warning();
    if (std::exchange(last_warning_, present) != present && !present.empty())
      log::warn("{}: {}", name(), present);
  }

  void on_joined(const Member& connector) override {
    const std::optional<FormatId> format = format_of(connector);
    if (connector.model != card().model.name || !format || std::exchange(pooled_format_, format) == format)
      return;
    docket_->index().take_changes({});
    ++block_events_;
    for (const uint64_t type : {capnp::typeId<wire::BlockEvent>(), capnp::typeId<wire::LoadEvent>(),
                                capnp::typeId<wire::TraitsEvent>()})
      publish(*present_state(type));
  }

  void on_down(const Address& peer) override {
    if (peer == keeper()) return quit();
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
    const Errand errand = wire::read(generate.getErrand());
    if (const std::optional<Error> refusal = refusal_of(job, errand)) {
      reject(job.session, job.flow, id, *refusal);
      docket_->pass_over(id);
      return publish_changes();
    }

    if (relays_.empty()) stir();
    monitor(job.session);
    by_session_.emplace(job.session, id);
    Relay& relay =
        relays_.try_emplace(id, job.session, job.flow, nullptr, ReplyScanner(errand.streams)).first->second;
    relay.credit = job.credit_tokens;
    HttpCall call = call_for(job, errand);
    const std::optional<uint32_t> slot = docket_->open(std::move(job), errand, now());
    call.body_end += slot ? fmt::format(R"(,"id_slot":{}}})", *slot) : "}";
    relay.transfer = client().send(std::move(call), [this, id, door = door()](HttpNews news) {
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

  std::optional<Error> refusal_of(const Job& job, const Errand& errand) const {
    if (cancelled_.contains(job.id)) return Error::invalid("the job was cancelled");
    if (!message().bulk || job.prompt_tokens == 0)
      return Error::invalid("a built-in worker and an upstream serve a model of the same name; rename one");
    if (standing() == Standing::retired) return Error::unavailable("the upstream is leaving");
    if (!errand.adapter.empty() &&
        !std::ranges::contains(card().model.adapters, errand.adapter, &Adapter::name))
      return Error::unavailable(fmt::format("the upstream lacks the adapter {}", in_quotes(errand.adapter)));
    return std::nullopt;
  }

  /// Its body is still open.
  HttpCall call_for(const Job& job, const Errand& errand) const {
    // With no limit, a chat's reply runs until the context is full.
    const bool sets_limit = errand.needs_max_tokens && (job.max_tokens < context_tokens() || !errand.is_chat);
    const auto body = std::make_shared<const Bulk>(message().bulk);
    return {
        .path = errand.is_chat ? "/v1/chat/completions" : "/v1/completions",
        .headers = headers() + errand.trace.headers(),
        .body = {reinterpret_cast<const char*>(body->bytes().data()), body->size()},
        .body_owner = body,
        .body_end = errand.fields + (sets_limit ? fmt::format(R"(,"max_tokens":{})", job.max_tokens) : "")};
  }

  void on_news(const AttemptId& id, HttpNews news) {
    const auto found = relays_.find(id);
    if (found == relays_.end()) return;
    Relay& relay = found->second;
    const std::string events = relay.scanner.push(std::move(news));
    const bool is_whole = relay.scanner.has_ended() && !relay.scanner.failure();
    // A stream that fails as it opens has not begun, and so can be tried elsewhere.
    const bool is_stillborn = relay.scanner.failure() && relay.sent == 0;
    const bool has_news = (is_whole || !events.empty()) && !is_stillborn;
    if (has_news) pass_on(id, relay, events, is_whole);
    if (is_whole) return;
    if (const std::optional<Error> failure = relay.scanner.failure()) return fail(id, *failure);
    if (relay.sent >= relay.credit && !std::exchange(relay.is_paused, true)) relay.transfer->pause(true);
  }

  void pass_on(const AttemptId& id, Relay& relay, std::string_view events, bool is_last) {
    stir();
    relay.stirred = now();
    const bool is_first = relay.sent == 0;
    Message relayed = Message::of<wire::Relayed>([&](auto out) {
      wire::write(out.initId(), id);
      out.setPosition(relay.sent++);
      out.setEvents(wire::binary(events));
      if (is_first) wire::write(out.initPrelude(), docket_->begun(id, now()));
      if (!is_last) return;
      Receipt receipt = docket_->complete(id, relay.scanner.usage(), now());
      receipt.worker = name();
      receipt.closing = relay.scanner.take_closing();
      wire::write(out.initReceipt(), receipt);
    });
    const auto [session, flow] = std::pair(relay.session, relay.flow);
    if (is_last) forget(id);
    // First, so that routers know of a reply's blocks before its client does.
    if (is_first || is_last) publish_changes();
    send(session, std::move(relayed), flow);
  }

  void fail(const AttemptId& id, const Error& error) {
    const Relay& relay = relays_.at(id);
    const auto [session, flow] = std::pair(relay.session, relay.flow);
    drop(id, error.remedy() == Remedy::back_off);
    // A probe would take a paused session's slot, and an engine that has answered with an error is alive.
    const bool is_alive = error.code() == "upstream_error" && card().slots > 0;
    if (error.remedy() == Remedy::retry_elsewhere && !is_alive) doubt(error);
    publish_changes();
    reject(session, flow, id, error);
  }

  void reject(const Address& session, const Flow& flow, const AttemptId& id, const Error& error) {
    send(session, Message::of<wire::Rejected>([&](auto out) {
           wire::write(out.initId(), id);
           wire::write(out.initError(), error);
           out.setContextTokens(context_tokens());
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
    relays_.erase(id);
  }

  void on_credit(wire::Credit::Reader credit) {
    const AttemptId id = wire::read(credit.getId());
    const auto found = relays_.find(id);
    if (found == relays_.end())
      return reject(message().sender, message().flow, id,
                    Error::unavailable("the upstream does not have this job"));
    Relay& relay = found->second;
    relay.credit = std::max(relay.credit, credit.getTokens());
    if (relay.sent >= relay.credit || !std::exchange(relay.is_paused, false)) return;
    relay.transfer->pause(false);
    relay.stirred = now();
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

  std::optional<Duration> expected_silence() const override { return docket_->expected_silence(); }
  bool is_at_its_depth() const override { return docket_->depth().was_reached() && card().slots == 0; }

  void on_gauges(const Gauges& gauges) override {
    if (docket_->observe(gauges, now())) publish_changes();
  }

  void on_slots(const Json& slots, Time asked) override {
    for (const Json& slot : slots.items())
      docket_->slots().note_busy(slot.at("id").as_uint32(), slot.at("is_processing").as_bool(), asked);
  }

  void on_new_adapters() override {
    docket_->index().forget_guesses();  // One may have new weights under its old name.
    publish_blocks();
    publish(*present_state(capnp::typeId<wire::TraitsEvent>()));
  }

  void on_standing() override {
    if (standing() == Standing::retired) events_.reset();  // Its successor may need the port.
    publish_changes();
  }

  void on_stall(const Error& error) override {
    while (!relays_.empty()) fail(AttemptId(relays_.begin()->first), error);
  }

  FormatId format() const { return pooled_format_.value_or(own_format_); }

  void publish_blocks() {
    if (const std::vector<BlockChanges> changes = docket_->index().take_changes(format()); !changes.empty())
      publish(Message::of<wire::BlockEvent>(
          [&](auto out) { wire::write(out, ++block_events_, false, changes); }));
  }

  void publish_changes() {
    publish_blocks();
    publish(load_event(docket_->take_reports()));
    // A moment later, so that its last messages are not overtaken by the news of its end.
    if (standing() == Standing::retired && relays_.empty())
      after(tuning::upstream_farewell, [this] { quit(); });
  }

  Message load_event(const std::vector<JobReport>& reports) const {
    Load load = docket_->load(now());
    load.format = format();
    load.is_draining = standing() == Standing::retired;
    if (load.is_draining) load.context_tokens = 0;
    load.is_paused = standing() == Standing::doubted;
    return Message::of<wire::LoadEvent>([&](auto out) {
      wire::write(out, load);
      wire::write_list(out.initJobs(reports.size()), reports, wire::writer);
    });
  }

  UpstreamTraits traits() const {
    UpstreamTraits traits{context_tokens(), options().tokenizer, {}, card().takes_late_system};
    if (traits.tokenizer.empty() && (options().open_events || pooled_format_))
      traits.tokenizer = card().model.root.empty() ? card().model.name : card().model.root;
    for (const Adapter& adapter : card().model.adapters) traits.adapters.push_back(adapter.name);
    return traits;
  }

  std::optional<Message> present_state(uint64_t type) override {
    if (type == capnp::typeId<wire::LoadEvent>()) return load_event({});
    if (type == capnp::typeId<wire::TraitsEvent>())
      return Message::of<wire::TraitsEvent>([&](auto out) { wire::write(out, traits()); });
    if (type != capnp::typeId<wire::BlockEvent>()) return std::nullopt;
    const std::vector<BlockChanges> held = docket_->index().snapshot(format());
    return Message::of<wire::BlockEvent>([&](auto out) { wire::write(out, block_events_, true, held); });
  }

  void on_describe(wire::Describe::Reader /*describe*/) {
    constexpr std::array standings{"serving", "being probed", "leaving"};
    JsonWriter json;
    json.object([&] {
      json.field("url", options().url);
      json.field("engine", to_string(card().kind));
      json.field("state", standings.at(std::to_underlying(standing())));
      json.field("context_tokens", context_tokens());
      json.field("calls", relays_.size());
      json.field("depth", docket_->depth().calls());
      docket_->index().describe(json);
      json.field("pooled", pooled_format_.has_value());
      json.field("isolates", card().isolates());
      json.key("lacks").array([&] {
        for (const std::string& flag : card().lacks(static_cast<bool>(options().open_events)))
          json.value(flag);
      });
      json.field("warning", warning());
    });
    reply(Message::of<wire::Description>([&](auto out) { out.setJson(wire::text(json.text())); }));
  }

  FormatId own_format_ = format_id("an upstream's blocks of " + card().model.name);
  /// That of the blocks which the engines' connectors keep on the shards.
  std::optional<FormatId> pooled_format_;
  std::unique_ptr<EventSocket> events_;
  std::optional<Docket> docket_;
  std::map<AttemptId, Relay> relays_;
  std::multimap<Address, AttemptId> by_session_;
  RecentSet<AttemptId> cancelled_{tuning::remembered_cancels};
  uint64_t block_events_ = 0;
  bool has_had_a_salt_ = false;
  bool is_counting_down_ = false;
  std::string events_failure_;
  std::string last_warning_;
};

}  // namespace

std::unique_ptr<Actor> make_upstream(UpstreamOptions options, EngineCard card, uint32_t rank,
                                     const Address& keeper) {
  return std::make_unique<Upstream>(std::move(options), std::move(card), rank, keeper);
}

}  // namespace reprise
