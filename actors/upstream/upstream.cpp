#include "actors/upstream/upstream.hpp"

#include <fmt/format.h>

#include "actors/kv/event_publisher.hpp"
#include "actors/kv/tuning.hpp"
#include "actors/upstream/health/health_monitor.hpp"
#include "actors/upstream/proxy/in_flight_tracker.hpp"
#include "actors/upstream/proxy/request_proxy.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/codec/upstream_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

/// The actor that `make_upstream` makes. It publishes the engine's load and blocks, and its `RequestProxy`
/// serves the jobs.
class Upstream : public CompositeActor {
 public:
  Upstream(UpstreamOptions options, UpstreamInfo info, uint32_t rank, const Address& discovery)
      : options_(std::move(options)), info_(std::move(info)), rank_(rank), discovery_(discovery) {}

 private:
  void start() override {
    on(&Upstream::on_retire);
    on(&Upstream::on_generate);
    on(&Upstream::on_credit);
    on(&Upstream::on_cancel);
    on_request(&Upstream::on_describe);
    on_request(&Upstream::on_count_tokens);
    tracker_.emplace(info_, subscribe_to_events(), context_tokens(), options_.max_concurrency);
    monitor_.emplace(*this, options_, rank_, info_, *tracker_, health_callbacks());
    proxy_.emplace(*this, options_, info_, context_tokens(), *tracker_, *monitor_,
                   [this] { publish_changes(); });
    monitor(discovery_);
    watch(role::connector);
    block_events_.start_heartbeat();
    after(tuning::block_heartbeat_period, [this] { run_periodic_checks(); });
  }

  std::optional<EventFeed> subscribe_to_events() try {
    if (!options_.open_events) return std::nullopt;
    events_ = options_.open_events(rank_, door().wrap([this](const EventFrame& frame) { on_frame(frame); }));
    return EventFeed(tuning::block_tokens, events_->can_replay());
  } catch (const Error& error) {
    events_failure_ = error.within("cannot subscribe to its KV events").what();
    return std::nullopt;
  }

  uint32_t context_tokens() const {
    if (options_.context_tokens > 0) return options_.context_tokens;
    return info_.model.context_tokens > 0 ? info_.model.context_tokens : limits::model_context_tokens;
  }

  void run_periodic_checks() {
    warn();
    proxy_->end_hung_replies();
    after(tuning::block_heartbeat_period, [this] { run_periodic_checks(); });
  }

  std::string warning() {
    if (!events_failure_.empty()) return events_failure_;
    if (std::string warning = tracker_->index().warning(); !warning.empty()) return warning;
    if (has_seen_cache_salt_ && !info_.honours_cache_salt())
      return "it may ignore cache_salt, so tenants could share its cache and time each other's prompts";
    return {};
  }

  void warn() {
    const std::string present = warning();
    if (std::exchange(last_warning_, present) != present && !present.empty())
      log::warn("{}: {}", name(), present);
  }

  void on_joined(const Member& connector) override {
    // The probe reported the engine's connector format. A member with that format shows that the connector is
    // linked to our shards.
    const std::optional<FormatId>& format = info_.connector_format;
    if (pooled_format_ || !format ||
        !connector.name.ends_with(fmt::format("-{:016x}", std::to_underlying(*format))))
      return;
    pooled_format_ = format;
    tracker_->index().take_changes({});
    block_events_.publish_snapshot(tracker_->index().snapshot(*format));
    for (const uint64_t type : {capnp::typeId<wire::LoadEvent>(), capnp::typeId<wire::TraitsEvent>()})
      publish(*present_state(type));
  }

  void on_down(const Address& peer) override {
    if (peer == discovery_) return quit();
    proxy_->drop_calls_of(peer);
  }

  void on_generate(wire::Generate::Reader generate) {
    Job job = wire::read(generate);
    job.flow = message().flow;
    const ForwardedRequest forwarded = wire::read(generate.getErrand());
    if (!proxy_->forward(std::move(job), forwarded, message().bulk)) return;
    if (forwarded.is_salted && !std::exchange(has_seen_cache_salt_, true)) warn();
    refresh_prefill_estimate();
  }

  void on_credit(wire::Credit::Reader credit) {
    proxy_->grant_credit(message().sender, message().flow, wire::read(credit.getId()), credit.getTokens());
  }

  void on_cancel(wire::Cancel::Reader cancel) { proxy_->cancel(wire::read(cancel.getId())); }

  void on_count_tokens(wire::CountTokens::Reader /*count*/) {
    if (!message().bulk) throw Error::invalid("there is no request to count");
    proxy_->count_tokens(std::string(message().bulk.text()), [this, request_message = message()](
                                                                 const Result<uint32_t>& tokens) {
      reply(request_message, tokens ? Message::of<wire::TokenCount>([&](auto out) { out.setTokens(*tokens); })
                                    : Message::of(tokens.error()));
    });
  }

  /// Republishes the load during a long prefill, so that routers see the time that is left.
  void refresh_prefill_estimate() {
    constexpr std::chrono::milliseconds interval{100};
    if (is_refresh_scheduled_ || tracker_->load(now()).prefill_s < Seconds(interval).count()) return;
    is_refresh_scheduled_ = true;
    after(interval, [this] {
      is_refresh_scheduled_ = false;
      publish_changes();
      refresh_prefill_estimate();
    });
  }

  void on_frame(const EventFrame& frame) {
    if (!events_) return;
    if (const std::optional<uint64_t> first = tracker_->index().accept(frame)) events_->replay_from(*first);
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
      tracker_->index().clear_approximate_index();  // One may have new weights under its old name.
      publish_blocks();
      publish(*present_state(capnp::typeId<wire::TraitsEvent>()));
    };
    const auto on_eject = [this](const Error& cause) {
      send(discovery_, Message::of<wire::Ejected>([&](auto out) { out.setReason(cause.what()); }));
    };
    const auto on_stall = [this](const Error& cause) { proxy_->fail_all(cause); };
    return {on_change, on_new_adapters, on_eject, on_stall};
  }

  FormatId format() const { return pooled_format_.value_or(own_format_); }

  void publish_blocks() { block_events_.publish(tracker_->index().take_changes(format())); }

  void publish_changes() {
    publish_blocks();
    publish(load_event(load(), tracker_->take_reports()));
    // Exit after a delay, so that `Down` does not overtake the last messages.
    if (is_retired() && proxy_->open_calls() == 0) after(tuning::upstream_exit_delay, [this] { quit(); });
  }

  Load load() const {
    Load load = tracker_->load(now());
    load.format = format();
    load.max_sequences += static_cast<uint32_t>(proxy_->stalled_calls());
    load.state = is_retired() ? WorkerState::draining : WorkerState::serving;
    load.is_paused = monitor_->health() == EngineHealth::suspect;
    return load;
  }

  UpstreamModelInfo traits() const {
    UpstreamModelInfo traits{context_tokens(), options_.tokenizer, {}, info_.features};
    if (traits.tokenizer.empty() && (options_.open_events || pooled_format_))
      traits.tokenizer = info_.model.root.empty() ? info_.model.name : info_.model.root;
    for (const Adapter& adapter : info_.model.adapters) traits.adapters.push_back(adapter.name);
    return traits;
  }

  std::optional<Message> present_state(uint64_t type) override {
    if (type == capnp::typeId<wire::LoadEvent>()) return load_event(load());
    if (type == capnp::typeId<wire::TraitsEvent>())
      return Message::of<wire::TraitsEvent>([&](auto out) { wire::write(out, traits()); });
    if (type != capnp::typeId<wire::BlockEvent>()) return std::nullopt;
    return block_events_.snapshot(tracker_->index().snapshot(format()));
  }

  void on_describe(wire::Describe::Reader /*describe*/) {
    constexpr std::array state_names{"serving", "being probed", "leaving"};
    JsonWriter json;
    json.object([&] {
      json.field("url", options_.url);
      json.field("engine", to_string(info_.kind));
      json.field("state", state_names.at(std::to_underlying(monitor_->health())));
      json.field("context_tokens", context_tokens());
      json.field("calls", proxy_->open_calls());
      json.field("depth", tracker_->concurrency_limit().calls());
      tracker_->index().describe(json);
      json.field("pooled", pooled_format_.has_value());
      json.field("isolates", info_.honours_cache_salt());
      json.key("lacks").array([&] {
        for (const std::string& flag : info_.missing_flags(static_cast<bool>(options_.open_events)))
          json.value(flag);
      });
      json.field("warning", warning());
    });
    reply(Message::of<wire::Description>([&](auto out) { out.setJson(wire::text(json.text())); }));
  }

  UpstreamOptions options_;
  UpstreamInfo info_;
  uint32_t rank_;
  Address discovery_;
  FormatId own_format_ = format_id("an upstream's blocks of " + info_.model.name);
  /// The connector's block format, once it is linked to the shards.
  std::optional<FormatId> pooled_format_;
  std::unique_ptr<EventSocket> events_;
  std::optional<InFlightTracker> tracker_;
  std::optional<HealthMonitor> monitor_;
  std::optional<RequestProxy> proxy_;
  BlockEventPublisher block_events_{*this};
  bool has_seen_cache_salt_ = false;
  bool is_refresh_scheduled_ = false;
  std::string events_failure_;
  std::string last_warning_;
};

}  // namespace

std::unique_ptr<Actor> make_upstream(UpstreamOptions options, UpstreamInfo info, uint32_t rank,
                                     const Address& discovery) {
  return std::make_unique<Upstream>(std::move(options), std::move(info), rank, discovery);
}

}  // namespace reprise
