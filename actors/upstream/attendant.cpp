#include "actors/upstream/attendant.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/upstream/engine_errors.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/tuning.hpp"

namespace reprise {

Attendant::Attendant(UpstreamOptions options, EngineCard card, uint32_t rank, const Address& keeper)
    : HttpActor(options.client),
      options_(std::move(options)),
      card_(std::move(card)),
      rank_(rank),
      keeper_(keeper),
      headers_(options_.ranks > 1 ? fmt::format("x-data-parallel-rank: {}\r\n", rank) : ""),
      vitals_(options_.patience) {}

void Attendant::start() {
  on(&Attendant::on_retire);
  monitor(keeper_);
  after(tuning::upstream_tick, [this] { tick(); });
}

void Attendant::tick() {
  after(tuning::upstream_tick, [this] { tick(); });
  check_vitals();
  const bool is_due = ++ticks_ % tuning::ticks_between_polls == 0;
  if (open_polls_ > 0 || (!is_due && !is_at_its_depth())) return;
  polled_ = now();
  if (card_.gauges.waiting) {
    poll("/metrics", &Attendant::read_gauges);
  } else {
    on_gauges({});
    if (is_due && card_.has_health) poll("/health", nullptr);
  }
  if (is_due && card_.shows_slots) poll("/slots", &Attendant::read_slots);
  if (is_due && card_.may_sleep) poll("/is_sleeping", &Attendant::read_sleep);
  if (ticks_ % tuning::ticks_between_listings == 0) poll("/v1/models", &Attendant::read_listing);
}

void Attendant::check_vitals() {
  std::optional<Duration> expected = expected_silence();
  if (!expected && standing_ == Standing::doubted) expected.emplace();
  if (!expected) return;
  const Vitals::Verdict verdict = vitals_.judge(*expected, has_unseen_work(), now());
  if (verdict == Vitals::Verdict::quiet) doubt(Error::unavailable("it has work, and is silent"));
  if (verdict != Vitals::Verdict::stalled) return;
  const Error stall = Error::unavailable("the engine has stalled: it has work, and shows no progress");
  eject(stall);
  on_stall(stall);
}

void Attendant::poll(const char* path, void (Attendant::*read)(const Answer&)) {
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

void Attendant::read_gauges(const Answer& answer) {
  const Gauges gauges = Gauges::read(answer.body, options_.ranks > 1 ? std::optional(rank_) : std::nullopt);
  if (gauges.work) vitals_.note_work(*gauges.work, now());
  on_gauges(gauges);
}

void Attendant::read_slots(const Answer& answer) {
  // A slot shows how far its reply has come.
  const uint64_t digest = stable_hash(answer.body);
  if (std::exchange(slots_digest_, digest) != digest) stir();
  on_slots(JsonDocument(answer.body).root(), polled_);
}

void Attendant::read_sleep(const Answer& answer) {
  if (answer.body.contains("true")) eject(Error::unavailable("the engine is asleep"));
}

void Attendant::read_listing(const Answer& answer) {
  const ModelListing listing = ModelListing::read(JsonDocument(answer.body).root());
  const auto listed = std::ranges::find(listing.models, card_.model.name, &ServedModel::name);
  if (listed == listing.models.end() || listed->root != card_.model.root ||
      (card_.slots == 0 && listed->context_tokens != card_.model.context_tokens))
    return eject(Error::unavailable("it serves another model now"));
  if (std::exchange(card_.model.adapters, listed->adapters) != listed->adapters) on_new_adapters();
}

void Attendant::doubt(const Error& cause) {
  if (standing_ != Standing::serving) return;
  log::debug("{} is being probed: {}", name(), in_quotes(cause.what()));
  if (!expected_silence()) stir();
  set_standing(Standing::doubted);
  // It may wait behind other calls. What bounds that is their progress.
  HttpCall probe = probe_call(card_.model.name, greeting);
  probe.headers = headers_;
  fetch(std::move(probe), limits::queue_wait, [this](const Result<Answer>& answer) { on_probe(answer); });
}

void Attendant::on_probe(const Result<Answer>& answer) {
  if (standing_ != Standing::doubted) return;
  if (!answer) return eject(answer.error());
  if (answer->status != 200 && answer->status != 429) {
    const Error error = engine_error(answer->status, answer->body);
    if (error.remedy() != Remedy::fix_request) return eject(error);
  }
  stir();
  set_standing(Standing::serving);
}

void Attendant::eject(const Error& cause) {
  if (standing_ == Standing::retired) return;
  set_standing(Standing::retired);
  send(keeper_, Message::of<wire::Ejected>([&](auto out) { out.setReason(cause.what()); }));
}

void Attendant::set_standing(Standing standing) {
  if (std::exchange(standing_, standing) != standing) on_standing();
}

}  // namespace reprise
