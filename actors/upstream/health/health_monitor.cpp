#include "actors/upstream/health/health_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/upstream/proxy/engine_errors.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {

HealthMonitor::HealthMonitor(UpstreamOptions options, UpstreamInfo card, uint32_t rank, const Address& keeper)
    : HttpActor(options.client),
      options_(std::move(options)),
      card_(std::move(card)),
      rank_(rank),
      keeper_(keeper),
      headers_(options_.ranks > 1 ? fmt::format("x-data-parallel-rank: {}\r\n", rank) : ""),
      vitals_(options_.patience) {}

void HealthMonitor::start() {
  on(&HealthMonitor::on_retire);
  monitor(keeper_);
  after(tuning::upstream_tick, [this] { tick(); });
}

void HealthMonitor::tick() {
  after(tuning::upstream_tick, [this] { tick(); });
  check_vitals();
  const bool is_due = ++ticks_ % tuning::ticks_between_polls == 0;
  if (open_polls_ > 0 || (!is_due && !is_at_its_depth())) return;
  polled_ = now();
  if (card_.gauges.waiting) {
    poll("/metrics", &HealthMonitor::read_gauges);
  } else {
    on_gauges({});
    if (is_due && card_.has_health) poll("/health", nullptr);
  }
  if (is_due && card_.shows_slots) poll("/slots", &HealthMonitor::read_slots);
  if (is_due && card_.may_sleep) poll("/is_sleeping", &HealthMonitor::read_sleep);
  if (ticks_ % tuning::ticks_between_listings == 0) poll("/v1/models", &HealthMonitor::read_listing);
}

void HealthMonitor::check_vitals() {
  std::optional<Duration> expected = expected_silence();
  if (!expected && standing_ == EngineHealth::doubted) expected.emplace();
  if (!expected) return;
  const StallDetector::Verdict verdict = vitals_.judge(*expected, has_unseen_work(), now());
  if (verdict == StallDetector::Verdict::quiet) doubt(Error::unavailable("it has work, and is silent"));
  if (verdict != StallDetector::Verdict::stalled) return;
  const Error stall = Error::unavailable("the engine has stalled: it has work, and shows no progress");
  eject(stall);
  on_stall(stall);
}

void HealthMonitor::poll(const char* path, void (HealthMonitor::*read)(const Answer&)) {
  ++open_polls_;
  fetch({.path = path}, limits::upstream_poll_wait, [this, path, read](const Result<Answer>& answer) {
    --open_polls_;
    if (!answer) return doubt(answer.error());
    if (answer->status == 503) return doubt(engine_error(answer->status, answer->body));
    try {
      if (answer->status == 200 && read != nullptr) (this->*read)(*answer);
    } catch (const Error& error) {
      log::debug("{}: {}: {}", name(), path, error.what());
    }
  });
}

void HealthMonitor::read_gauges(const Answer& answer) {
  const Gauges gauges = Gauges::read(answer.body, options_.ranks > 1 ? std::optional(rank_) : std::nullopt);
  if (gauges.work) vitals_.note_work(*gauges.work, now());
  on_gauges(gauges);
}

void HealthMonitor::read_slots(const Answer& answer) {
  // A slot shows how far its reply has come.
  const uint64_t digest = stable_hash(answer.body);
  if (std::exchange(slots_digest_, digest) != digest) stir();
  on_slots(JsonDocument(answer.body).root(), polled_);
}

void HealthMonitor::read_sleep(const Answer& answer) {
  if (answer.body.contains("true")) eject(Error::unavailable("the engine is asleep"));
}

void HealthMonitor::read_listing(const Answer& answer) {
  const ModelListing listing = ModelListing::read(JsonDocument(answer.body).root());
  const auto listed = std::ranges::find(listing.models, card_.model.name, &ServedModel::name);
  if (listed == listing.models.end() || listed->root != card_.model.root ||
      (card_.slots == 0 && listed->context_tokens != card_.model.context_tokens))
    return eject(Error::unavailable("it serves another model now"));
  if (std::exchange(card_.model.adapters, listed->adapters) != listed->adapters) on_new_adapters();
}

void HealthMonitor::doubt(const Error& cause) {
  if (standing_ != EngineHealth::serving) return;
  log::debug("{} is being probed: {}", name(), in_quotes(cause.what()));
  if (!expected_silence()) stir();
  set_standing(EngineHealth::doubted);
  // It may wait behind other calls. What bounds that is their progress.
  HttpCall probe = probe_call(card_.model.name, greeting);
  probe.headers = headers_;
  fetch(std::move(probe), limits::queue_wait, [this](const Result<Answer>& answer) { on_probe(answer); });
}

void HealthMonitor::on_probe(const Result<Answer>& answer) {
  if (standing_ != EngineHealth::doubted) return;
  if (!answer) return eject(answer.error());
  if (answer->status != 200 && answer->status != 429) {
    const Error error = engine_error(answer->status, answer->body);
    if (error.remedy() != Remedy::fix_request) return eject(error);
  }
  stir();
  set_standing(EngineHealth::serving);
}

void HealthMonitor::eject(const Error& cause) {
  if (standing_ == EngineHealth::retired) return;
  set_standing(EngineHealth::retired);
  send(keeper_, Message::of<wire::Ejected>([&](auto out) { out.setReason(cause.what()); }));
}

void HealthMonitor::set_standing(EngineHealth standing) {
  if (std::exchange(standing_, standing) != standing) on_standing();
}

}  // namespace reprise
