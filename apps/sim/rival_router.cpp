#include "apps/sim/rival_router.hpp"

#include <algorithm>
#include <map>

#include "actors/router/index/prefix_match.hpp"
#include "schema/job_wire.hpp"

namespace reprise::sim {
namespace {

class RivalRouter : public Actor {
 public:
  RivalRouter(std::unique_ptr<Rival> rival, bool is_pooled, CallLog* log)
      : rival_(std::move(rival)), is_pooled_(is_pooled), log_(log) {}

 private:
  struct Place {
    Member member;
    Holder holder{};
    /// Of the jobs that it has not reported.
    uint64_t unreported_tokens = 0;
    Time scraped;
  };

  struct Sent {
    uint32_t tokens = 0;
    /// 0 once it has its first token.
    uint32_t uncached_tokens = 0;
    /// Until the worker has reported it.
    std::optional<Message> question;
  };

  void start() override {
    on_request(&RivalRouter::on_generate);
    on(&RivalRouter::on_blocks);
    on(&RivalRouter::on_load);
    watch(role::worker);
  }

  void on_joined(const Member& worker) override {
    indices_[worker.address] = places_.size();
    places_.push_back({worker, directory_.add(worker.address, false)});
    workers_.emplace_back();
    subscribe<wire::LoadEvent>(worker.address, true);
    subscribe<wire::BlockEvent>(worker.address, true);
  }

  void on_blocks(wire::BlockEvent::Reader event) {
    directory_.apply(message().sender, event.getNumber(), event.getSnapshot(),
                     wire::read_list(event.getChanges(), wire::reader));
  }

  void on_load(wire::LoadEvent::Reader event) {
    const size_t index = indices_.at(message().sender);
    scrape(index);
    workers_[index].reported = wire::read(event);
    for (const JobReport& report : wire::read_list(event.getJobs(), wire::reader)) follow(index, report);
  }

  void follow(size_t index, const JobReport& report) {
    RivalWorker& worker = workers_[index];
    Sent& job = jobs_.at(report.id);
    if (const auto question = std::exchange(job.question, std::nullopt)) {
      places_[index].unreported_tokens -= job.uncached_tokens;
      reply(*question,
            Message::of<wire::Assigned>([&](auto out) { wire::write(out.initWorker(), message().sender); }));
    }
    if (report.stage != JobReport::Stage::received)
      worker.unprefilled_tokens -= std::exchange(job.uncached_tokens, 0);
    if (report.stage != JobReport::Stage::ended) return;
    --worker.calls;
    worker.prompt_tokens -= job.tokens;
    jobs_.erase(report.id);
  }

  /// Catches up with llm-d's scrapes. The report has stood since before the latest, if that is yet to be
  /// made.
  void scrape(size_t index) {
    constexpr std::chrono::milliseconds period{50};
    const Time latest = now() - now().time_since_epoch() % period;
    if (std::exchange(places_[index].scraped, latest) == latest) return;
    RivalWorker& worker = workers_[index];
    worker.scraped_queue = worker.reported.waiting_sequences;
    worker.scraped_kv_use =
        std::min(1.0 * worker.reported.claimed_pages / std::max(worker.reported.pages, 1U), 1.0);
  }

  void on_generate(wire::Generate::Reader generate) {
    const std::vector<BlockKey> keys = wire::read(generate.getKeys());
    const RivalCall call{message().flow.id, generate.getTokens().size(), keys};
    const Load& any = workers_.at(0).reported;
    const PrefixMatch survey(
        directory_.match(any.format, call.keys.first((call.tokens - 1) / any.block_tokens)));
    for (size_t index = 0; index < workers_.size(); ++index) {
      RivalWorker& worker = workers_[index];
      scrape(index);
      worker.queued_tokens = worker.reported.prefill_tokens + places_[index].unreported_tokens;
      worker.cached = survey.blocks_for(places_[index].holder, 0, true);
      for (uint32_t& tokens : worker.cached.values) tokens *= any.block_tokens;
    }

    const AttemptId id = wire::read(generate.getId());
    const size_t chosen = choose(id.call, call);
    count_against(chosen, id, call);
    RoutingHints guidance;
    if (is_pooled_) guidance.sources = survey.sources_for(places_[chosen].holder, directory_, random());
    Message order = message().edited<wire::Generate>([&](auto out) {
      out.setRetentionS(0);
      wire::write(out.initGuidance(), guidance);
    });
    order.lane = Lane::stream;
    send(places_[chosen].member.address, std::move(order), {.call_class = CallClass::agent});
  }

  size_t choose(CallId id, const RivalCall& call) {
    const std::vector<double> costs = rival_->costs(call, workers_);
    const double least = std::ranges::min(costs);
    std::vector<size_t> best;
    for (size_t index = 0; index < costs.size(); ++index) {
      if (costs[index] == least) best.push_back(index);
    }
    Decision decision{.chosen = best[random() % best.size()]};
    for (size_t index = 0; log_ != nullptr && index < costs.size(); ++index) {
      decision.options.push_back(
          {places_[index].member.name, workers_[index].cached, workers_[index].calls, true, costs[index]});
    }
    if (log_ != nullptr) log_->note(id, decision);
    rival_->on_sent(call, decision.chosen);
    return decision.chosen;
  }

  void count_against(size_t index, const AttemptId& id, const RivalCall& call) {
    RivalWorker& worker = workers_[index];
    const uint32_t own = worker.cached[Tier::device] + worker.cached[Tier::host];
    const uint32_t uncached = call.tokens - (is_pooled_ ? worker.cached.total() : own);
    jobs_.emplace(id, Sent{call.tokens, uncached, message()});
    ++worker.calls;
    worker.prompt_tokens += call.tokens;
    worker.unprefilled_tokens += uncached;
    places_[index].unreported_tokens += uncached;
  }

  std::unique_ptr<Rival> rival_;
  bool is_pooled_;
  CallLog* log_;
  BlockDirectory directory_;
  std::map<Address, size_t> indices_;
  /// Both by index.
  std::vector<Place> places_;
  std::vector<RivalWorker> workers_;
  std::map<AttemptId, Sent> jobs_;
};

}  // namespace

std::unique_ptr<Actor> make_rival_router(std::unique_ptr<Rival> rival, bool is_pooled, CallLog* log) {
  return std::make_unique<RivalRouter>(std::move(rival), is_pooled, log);
}

}  // namespace reprise::sim
