#include "actors/session/session.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "actors/session/backends/tokens/open_call.hpp"
#include "actors/session/backends/upstream/forwarder.hpp"
#include "actors/session/retry_pause.hpp"
#include "actors/session/session_actor.hpp"
#include "actors/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

class Session : public SessionActor {
 public:
  Session(std::shared_ptr<const ModelCatalog> catalog, std::shared_ptr<const TextModel> model,
          const Address& owner)
      : SessionActor(std::move(catalog), std::move(model), owner) {}

 private:
  void start() override {
    SessionActor::start();
    on_request(&Session::on_submit);
    on(&Session::on_consumed);
    on(&Session::on_abandon);
    on(&Session::on_progress);
    on(&Session::on_rejected);
  }

  void on_submit(wire::Submit::Reader submit) {
    const CallId id{submit.getCall()};
    if (abandoned_.contains(id) || calls_.contains(id)) throw Error::invalid("the call's id has been used");
    Call call = wire::read(submit);
    call.flow = message().flow;
    follow_catalog();
    if (call.prefetch_to) return prefetch(id, std::move(call));
    const Time began = now();
    const Date today = date();
    OpenCall& open = calls_.try_emplace(id, id, call, self(), model(), history(), today).first->second;
    open.inquiry = precedent().follow(id, std::move(call), model()->name, history(), today);
    open.inquiry.prepared(now() - began);
    open.relative = wire::read(submit.getRelative());
    open.caller = message().sender;
    monitor(open.caller);
    reply(Message::of<wire::Done>());
    for (uint32_t choice = 0; choice < submit.getChoices(); ++choice) route({id, choice, 0}, now());
  }

  /// It is quick and changes no answer, so it is neither retried nor cancelled.
  void prefetch(CallId id, Call call) {
    const std::optional<Address> router = leading_router();
    if (!router) throw no_router();
    check_limits(call);
    const Usage usage = history().advance(call, date());
    reply(Message::of<wire::Done>());
    Message question = Message::of<wire::Prefetch>([&](auto out) {
      out.setModel(wire::text(model()->name));
      out.setWorker(wire::text(*call.prefetch_to));
      wire::write(out.initKeys(history().keys().size()), history().keys());
      out.setRetentionS(static_cast<uint32_t>(retention_of(call, true).count()));
      wire::write(out.initQuota(), call.quota);
    });
    question.flow = call.flow;
    const auto on_done = [=, this, caller = message().sender,
                          flow = call.flow](const Result<wire::Prefetched::Reader>& done) {
      send(caller, ending(id, done.transform([&](wire::Prefetched::Reader brought) {
             Usage total = usage;
             total.cached_by_tier = wire::read_by_tier<uint32_t>(brought.getCachedTokens());
             total.cached_tokens = total.cached_by_tier.total();
             total.worker = brought.getWorker();
             return total;
           })),
           flow);
    };
    request<wire::Prefetched>(*router, std::move(question), limits::queue_wait, on_done);
    precedent().follow(id, std::move(call), model()->name, history(), date());
  }

  void on_consumed(wire::Consumed::Reader consumed) {
    const auto found = calls_.find(CallId{consumed.getCall()});
    if (found == calls_.end()) return;
    found->second.consumed_deltas = consumed.getDeltas();
    for (Placement& placement : found->second.placements) top_up(found->second, placement);
  }

  void on_abandon(wire::Abandon::Reader abandon) {
    const CallId id{abandon.getCall()};
    if (!calls_.contains(id)) return abandoned_.insert(id);
    report_spent(id);
    drop(id);
  }

  void on_progress(wire::Progress::Reader reader) {
    const Progress progress = wire::read(reader);
    Placement* placement = current(progress.id);
    if (placement == nullptr) return cancel(progress.id, message().sender);
    place(*placement, message().sender);
    if (progress.position != placement->choice.generated()) {
      return retry(progress.id, Error::unavailable("some of the worker's tokens were lost on the way"));
    }
    placement->fruitless_attempts = 0;
    placement->waited_for_link = {};
    placement->lost_workers.clear();

    const CallId id = progress.id.call;
    OpenCall& call = calls_.at(id);
    call.inquiry.observe(progress, now());
    if (progress.prelude) precedent().computed(id, placement->worker);
    if (std::optional<Delta> delta = placement->choice.accept(progress)) {
      delta->prompt_tokens = call.usage.prompt_tokens;
      delta->cached_tokens = placement->choice.cached_tokens().total();
      send(call.caller, Message::of<wire::Delta>([&](auto out) { wire::write(out, id, *delta); }), call.flow);
      ++call.sent_deltas;
    }
    if (!placement->choice.finished()) return top_up(call, *placement);

    if (progress.finish == Finish::none) cancel(progress.id, placement->worker);  // Its text has ended it.
    if (progress.id.choice == 0) call.usage.worker = reader.getWorker();
    if (call.finished()) conclude(id);
  }

  /// Ends a finished call, once it is known why it missed.
  void conclude(CallId id) {
    const OpenCall& call = calls_.at(id);
    Usage usage = call.final_usage();
    usage.miss = call.inquiry.miss(usage, *call.model);
    if (!call.relative || !call.inquiry.may_have_missed_a_relative(usage)) return end(id, usage);
    recall(call.relative, call.flow, [this, id, usage](const std::optional<ReusablePrefix>& last) mutable {
      if (!calls_.contains(id)) return;
      if (last) usage.miss = calls_.at(id).inquiry.miss_against(*last, usage, *calls_.at(id).model);
      end(id, usage);
    });
  }

  void on_rejected(wire::Rejected::Reader rejected) {
    const AttemptId id = wire::read(rejected.getId());
    Placement* placement = current(id);
    if (placement == nullptr) return;
    const Error error = wire::read(rejected.getError());
    if (error.code() != "model_changed") return fail(id, error);
    // While two versions of a model run, a worker with this call's may be elsewhere, or about to be ready.
    const bool was_tried = std::ranges::contains(placement->lost_workers, message().sender);
    if (was_tried && !is_current(*calls_.at(id.call).model)) return fail(id, error);
    place(*placement, message().sender);
    retry(id, error);
  }

  void on_down(const Address& peer) override {
    SessionActor::on_down(peer);
    std::vector<CallId> orphaned;
    std::vector<AttemptId> stranded;
    for (auto& [id, call] : calls_) {
      call.inquiry.lose(peer);
      if (call.caller == peer) orphaned.push_back(id);
      for (const Placement& placement : call.placements) {
        if (placement.worker == peer) stranded.push_back(placement.choice.attempt());
      }
    }
    for (const CallId id : orphaned) drop(id);
    for (const AttemptId& id : stranded) {
      if (current(id) != nullptr) retry(id, Error::unavailable("the worker was lost"));
    }
  }

  /// The placement of an attempt that is still wanted, or null.
  Placement* current(const AttemptId& id) {
    const auto found = calls_.find(id.call);
    if (found == calls_.end() || id.choice >= found->second.placements.size()) return nullptr;
    Placement& placement = found->second.placements[id.choice];
    return placement.choice.attempt() == id && !placement.choice.finished() ? &placement : nullptr;
  }

  void route(const AttemptId& id, Time since) {
    Placement* placement = current(id);
    if (placement == nullptr) return;
    const Flow flow = calls_.at(id.call).flow;
    const std::optional<Address> router = leading_router();
    if (!router) {
      if (now() - since >= limits::wait_for_member) return end(id.call, std::unexpected(no_router()));
      return after(session_retry_pause, [this, id, since] { route(id, since); });
    }

    placement->router = *router;
    std::vector<Address> avoid = calls_.at(id.call).model->other_workers;
    avoid.insert(avoid.end(), placement->lost_workers.begin(), placement->lost_workers.end());
    Message generate = Message::of<wire::Generate>([&](auto out) {
      wire::write(out, placement->choice.job(model()->block_tokens));
      out.setModel(wire::text(model()->name));
      wire::write_list(out.initAvoid(avoid.size()), avoid, wire::writer);
    });
    generate.flow = flow;
    request<wire::Assigned>(
        *router, std::move(generate), limits::queue_wait + 1min,
        [this, id](const Result<wire::Assigned::Reader>& assigned) { on_routed(id, assigned); });
  }

  void on_routed(const AttemptId& id, const Result<wire::Assigned::Reader>& assigned) {
    Placement* placement = current(id);
    if (placement == nullptr) {
      if (assigned) cancel(id, wire::read(assigned->getWorker()));
    } else if (placement->worker) {
      return;  // Its first tokens came sooner, and the router no longer matters.
    } else if (assigned) {
      place(*placement, wire::read(assigned->getWorker()));
      send_credit(calls_.at(id.call), *placement);
    } else {
      fail(id, assigned.error());
    }
  }

  void place(Placement& placement, const Address& worker) {
    placement.worker = worker;
    monitor(worker);
  }

  void top_up(const OpenCall& call, Placement& placement) {
    const bool running = placement.worker && !placement.choice.finished();
    if (running && call.reader_keeps_up() && placement.choice.top_up_credit()) send_credit(call, placement);
  }

  void send_credit(const OpenCall& call, const Placement& placement) {
    grant(placement.choice.attempt(), placement.choice.credit(), placement.worker, call.flow);
  }

  void fail(const AttemptId& id, const Error& error) {
    error.code() == "unavailable" ? retry(id, error) : end(id.call, std::unexpected(error));
  }

  void retry(const AttemptId& id, const Error& cause) {
    Placement& placement = *current(id);
    if (std::ranges::contains(placement.lost_workers, placement.worker)) return wait_for_link(id, placement);
    const uint32_t failures = placement.fruitless_attempts++;
    if (failures == limits::fruitless_attempts) {
      return end(id.call, std::unexpected(cause.within("the call failed on every attempt")));
    }
    if (placement.worker) placement.lost_workers.push_back(placement.worker);
    begin_next_attempt(placement, pause_before_retry(failures));
  }

  /// A worker that is lost twice lives, and the router has no other: only the link from here is down.
  void wait_for_link(const AttemptId& id, Placement& placement) {
    if (placement.waited_for_link >= limits::wait_for_member) {
      const Error unreached(Remedy::retry_elsewhere, "no worker can be reached from this node", "no_worker");
      return end(id.call, std::unexpected(unreached));
    }
    // Else the router, told to avoid them all, might choose this one for ever.
    for (const Member& worker : members(role::worker)) {
      if (worker.address != placement.worker) std::erase(placement.lost_workers, worker.address);
    }
    placement.waited_for_link += limits::link_tick;
    begin_next_attempt(placement, limits::link_tick);
  }

  void begin_next_attempt(Placement& placement, Duration pause) {
    withdraw(placement);
    placement.router = placement.worker = {};
    placement.choice.give_up_attempt();
    after(pause, [this, next = placement.choice.attempt()] { route(next, now()); });
  }

  void withdraw(const Placement& placement) {
    const Address holder = placement.worker ? placement.worker : placement.router;
    if (holder && !placement.choice.finished()) cancel(placement.choice.attempt(), holder);
  }

  void end(CallId id, const Result<Usage>& outcome) {
    if (!outcome) report_spent(id);
    send(calls_.at(id).caller, ending(id, outcome), calls_.at(id).flow);
    drop(id);
  }

  void report_spent(CallId id) {
    const OpenCall& call = calls_.at(id);
    if (call.inquiry.has_had_a_token()) send(call.caller, spending(id, call.final_usage()));
  }

  void drop(CallId id) {
    for (const Placement& placement : calls_.at(id).placements) withdraw(placement);
    calls_.erase(id);
  }

  std::map<CallId, OpenCall> calls_;
  RecentSet<CallId> abandoned_{tuning::remembered_cancels};
};

}  // namespace

std::unique_ptr<Actor> make_session(std::shared_ptr<const TextModel> model, const Address& owner) {
  return std::make_unique<Session>(nullptr, std::move(model), owner);
}

std::unique_ptr<Actor> make_session(std::shared_ptr<const ModelCatalog> catalog,
                                    std::shared_ptr<const TextModel> model, const Address& owner) {
  if (model->upstream) return make_forwarder(std::move(catalog), std::move(model), owner);
  return std::make_unique<Session>(std::move(catalog), std::move(model), owner);
}

}  // namespace reprise
