#include "actors/upstream/health/health_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/upstream/proxy/engine_errors.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {

HealthMonitor::HealthMonitor(CompositeActor& actor, const UpstreamOptions& options, uint32_t rank,
                             UpstreamInfo& info, InFlightTracker& tracker, Callbacks callbacks)
    : actor_(actor),
      info_(info),
      tracker_(tracker),
      callbacks_(std::move(callbacks)),
      http_(actor, options.client),
      rank_(options.ranks > 1 ? std::optional(rank) : std::nullopt),
      headers_(rank_ ? fmt::format("x-data-parallel-rank: {}\r\n", rank) : ""),
      stalls_(options.stall_timeout) {
  actor_.after(tuning::upstream_tick, [this] { tick(); });
}

void HealthMonitor::tick() {
  actor_.after(tuning::upstream_tick, [this] { tick(); });
  check_for_stall();
  const bool is_due = ++ticks_ % tuning::ticks_between_polls == 0;
  const bool is_at_limit = tracker_.concurrency_limit().was_reached() && info_.slots == 0;
  if (open_polls_ > 0 || (!is_due && !is_at_limit)) return;
  polled_ = actor_.now();
  if (info_.metrics.waiting) {
    poll("/metrics", &HealthMonitor::read_metrics);
  } else {
    observe({});
    if (is_due && info_.has_health) poll("/health", nullptr);
  }
  if (is_due && info_.shows_slots) poll("/slots", &HealthMonitor::read_slots);
  if (is_due && info_.may_sleep) poll("/is_sleeping", &HealthMonitor::read_sleep);
  if (ticks_ % tuning::ticks_between_listings == 0) poll("/v1/models", &HealthMonitor::read_listing);
}

void HealthMonitor::check_for_stall() {
  std::optional<Duration> expected = tracker_.expected_time_without_output();
  if (!expected && health_ == EngineHealth::suspect) expected.emplace();
  if (!expected) return;
  const StallDetector::Status status =
      stalls_.check(*expected, tracker_.has_unobservable_work(), actor_.now());
  if (status == StallDetector::Status::suspect)
    suspect(Error::unavailable("it has requests in flight and shows no progress"));
  if (status != StallDetector::Status::stalled) return;
  const Error stall = Error::unavailable("the engine has stalled: it has work, and shows no progress");
  eject(stall);
  callbacks_.on_stall(stall);
}

void HealthMonitor::poll(const char* path, void (HealthMonitor::*read)(const HttpAnswer&)) {
  ++open_polls_;
  http_.fetch({.path = path}, limits::upstream_poll_wait,
              [this, path, read](const Result<HttpAnswer>& answer) {
                --open_polls_;
                if (!answer) return suspect(answer.error());
                if (answer->status == 503) return suspect(engine_error(answer->status, answer->body));
                try {
                  if (answer->status == 200 && read != nullptr) (this->*read)(*answer);
                } catch (const Error& error) {
                  log::debug("{}: {}: {}", actor_.name(), path, error.what());
                }
              });
}

void HealthMonitor::observe(const EngineMetrics& metrics) {
  if (tracker_.observe(metrics, actor_.now())) callbacks_.on_change();
}

void HealthMonitor::read_metrics(const HttpAnswer& answer) {
  const EngineMetrics metrics = EngineMetrics::read(answer.body, rank_);
  if (metrics.work) stalls_.note_work(*metrics.work, actor_.now());
  observe(metrics);
}

void HealthMonitor::read_slots(const HttpAnswer& answer) {
  // The body shows each slot's decoding position, so any change in it is progress.
  const uint64_t digest = stable_hash(answer.body);
  if (std::exchange(slots_digest_, digest) != digest) note_progress();
  const JsonDocument slots(answer.body);
  for (const Json& slot : slots.root().items())
    tracker_.slots().note_busy(slot.at("id").as_uint32(), slot.at("is_processing").as_bool(), polled_);
}

void HealthMonitor::read_sleep(const HttpAnswer& answer) {
  if (answer.body.contains("true")) eject(Error::unavailable("the engine is asleep"));
}

void HealthMonitor::read_listing(const HttpAnswer& answer) {
  const ModelListing listing = ModelListing::read(JsonDocument(answer.body).root());
  const auto listed = std::ranges::find(listing.models, info_.model.name, &ServedModel::name);
  if (listed == listing.models.end() || listed->root != info_.model.root ||
      (info_.slots == 0 && listed->context_tokens != info_.model.context_tokens))
    return eject(Error::unavailable("it serves another model now"));
  if (std::exchange(info_.model.adapters, listed->adapters) != listed->adapters) callbacks_.on_new_adapters();
}

void HealthMonitor::suspect(const Error& cause) {
  if (health_ != EngineHealth::healthy) return;
  log::debug("{} is being probed: {}", actor_.name(), in_quotes(cause.what()));
  if (!tracker_.expected_time_without_output()) note_progress();
  set_health(EngineHealth::suspect);
  // The probe may queue behind other calls. The stall detector bounds that wait.
  HttpCall probe = probe_call(info_.model.name, probe_messages);
  probe.headers = headers_;
  http_.fetch(std::move(probe), limits::queue_wait,
              [this](const Result<HttpAnswer>& answer) { on_probe(answer); });
}

void HealthMonitor::on_probe(const Result<HttpAnswer>& answer) {
  if (health_ != EngineHealth::suspect) return;
  if (!answer) return eject(answer.error());
  if (answer->status != 200 && answer->status != 429) {
    const Error error = engine_error(answer->status, answer->body);
    if (error.remedy() != Remedy::fix_request) return eject(error);
  }
  note_progress();
  set_health(EngineHealth::healthy);
}

void HealthMonitor::eject(const Error& cause) {
  if (health_ == EngineHealth::retired) return;
  set_health(EngineHealth::retired);
  callbacks_.on_eject(cause);
}

void HealthMonitor::set_health(EngineHealth health) {
  if (std::exchange(health_, health) != health) callbacks_.on_change();
}

}  // namespace reprise
