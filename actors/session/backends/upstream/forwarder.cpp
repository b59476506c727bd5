#include "actors/session/backends/upstream/forwarder.hpp"

#include <map>

#include "actors/session/backends/upstream/forwarded_call.hpp"
#include "actors/session/retry_pause.hpp"
#include "actors/session/session_actor.hpp"
#include "actors/tuning.hpp"
#include "schema/codec/upstream_wire.hpp"
#include "schema/limits.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {
namespace {

class Forwarder : public SessionActor {
 public:
  Forwarder(std::shared_ptr<const ModelCatalog> catalog, std::shared_ptr<const TextModel> model,
            const Address& owner)
      : SessionActor(std::move(catalog), std::move(model), owner) {}

 private:
  struct Open {
    ForwardedCall call;
    /// Until the reply has begun.
    Bulk body;
    Address caller;
    Address relative;
    Address router;
    /// Empty until the router or the worker says.
    Address worker;
  };

  void start() override {
    SessionActor::start();
    on_request(&Forwarder::on_submit);
    on(&Forwarder::on_consumed);
    on(&Forwarder::on_abandon);
    on(&Forwarder::on_relayed);
    on(&Forwarder::on_rejected);
  }

  void on_submit(wire::Submit::Reader submit) {
    const CallId id{submit.getCall()};
    if (abandoned_.contains(id) || calls_.contains(id)) throw Error::invalid("the call's id has been used");
    Call call = wire::read(submit);
    call.flow = message().flow;
    follow_catalog();
    const Time began = now();
    ForwardedCall forwarded(id, std::move(call), self(), model(), history(), precedent(), token_scale_,
                            date());
    forwarded.inquiry.prepared(now() - began);
    Bulk body =
        message().bulk ? message().bulk : Bulk::of(std::make_shared<std::string>(forwarded.take_body()));
    calls_.try_emplace(id, std::move(forwarded), std::move(body), message().sender,
                       wire::read(submit.getRelative()));
    monitor(message().sender);
    reply(Message::of<wire::Done>());
    route({id}, now());
  }

  /// The call of an attempt that is still wanted, or null.
  Open* current(const AttemptId& id) {
    const auto found = calls_.find(id.call);
    if (found == calls_.end()) return nullptr;
    return found->second.call.job.id == id && !found->second.call.has_ended() ? &found->second : nullptr;
  }

  void route(const AttemptId& id, Time since) {
    Open* open = current(id);
    if (open == nullptr) return;
    const std::optional<Address> router = leading_router();
    if (!router) {
      if (now() - since >= limits::wait_for_member) return end(id.call, std::unexpected(no_router()));
      return after(session_retry_pause, [this, id, since] { route(id, since); });
    }

    open->router = *router;
    const ForwardedCall& call = open->call;
    Message generate = Message::of<wire::Generate>([&](auto out) {
      wire::write(out, call.job);
      wire::write(out.initErrand(), call.errand);
      out.setModel(wire::text(model()->name));
      wire::write_list(out.initAvoid(call.avoid.size()), call.avoid, wire::writer);
    });
    generate.flow = call.job.flow;
    generate.bulk = open->body;
    request<wire::Assigned>(
        *router, std::move(generate), limits::queue_wait + std::chrono::minutes(1),
        [this, id](const Result<wire::Assigned::Reader>& assigned) { on_routed(id, assigned); });
  }

  void on_routed(const AttemptId& id, const Result<wire::Assigned::Reader>& assigned) {
    Open* open = current(id);
    if (open == nullptr) {
      if (assigned && !ended_.contains(id)) cancel(id, wire::read(assigned->getWorker()));
    } else if (open->worker) {
      return;  // Its reply came sooner, and the router no longer matters.
    } else if (assigned) {
      monitor(open->worker = wire::read(assigned->getWorker()));
      // As in `Credit`. Within a node, nothing is lost.
      if (open->worker.node != self().node)
        grant(id, open->call.job.credit_tokens, open->worker, open->call.job.flow);
    } else {
      assigned.error().code() == "unavailable" ? fail(*open, assigned.error())
                                               : end(id.call, std::unexpected(assigned.error()));
    }
  }

  void on_relayed(wire::Relayed::Reader relayed) {
    const AttemptId id = wire::read(relayed.getId());
    Open* open = current(id);
    if (open == nullptr) return cancel(id, message().sender);
    ForwardedCall& call = open->call;
    if (!open->worker) monitor(open->worker = message().sender);
    if (relayed.getPosition() != call.relayed())
      return fail(*open, Error::unavailable("some of the engine's reply was lost on the way"));
    if (relayed.hasPrelude()) {
      open->body = {};
      call.begin(wire::read(relayed.getPrelude()), now());
      precedent().computed(id.call, open->worker);
    }

    std::optional<UpstreamResult> receipt;
    if (relayed.hasReceipt()) receipt = wire::read(relayed.getReceipt());
    const Result<std::vector<Delta>> deltas =
        call.accept(wire::view(relayed.getEvents()), std::move(receipt), now());
    if (!deltas) return end(id.call, std::unexpected(deltas.error()));
    for (const Delta& delta : *deltas)
      send(open->caller, Message::of<wire::Delta>([&](auto out) { wire::write(out, id.call, delta); }),
           call.job.flow);
    call.has_ended() ? conclude(*open) : top_up(*open);
  }

  void top_up(Open& open) {
    if (open.worker && open.call.top_up_credit())
      grant(open.call.job.id, open.call.job.credit_tokens, open.worker, open.call.job.flow);
  }

  /// Ends a finished call, once it is known why it missed.
  void conclude(const Open& open) {
    const CallId id = open.call.job.id.call;
    ended_.insert(open.call.job.id);
    token_scale_ = open.call.token_scale();
    if (!open.relative || !open.call.may_have_missed_a_relative()) return end(id, open.call.usage());
    recall(open.relative, open.call.job.flow, [this, id](const std::optional<ReusablePrefix>& last) {
      if (calls_.contains(id)) end(id, calls_.at(id).call.usage(last));
    });
  }

  void on_consumed(wire::Consumed::Reader consumed) {
    const auto found = calls_.find(CallId{consumed.getCall()});
    if (found == calls_.end()) return;
    found->second.call.consumed_deltas = consumed.getDeltas();
    top_up(found->second);
  }

  void on_abandon(wire::Abandon::Reader abandon) {
    const CallId id{abandon.getCall()};
    calls_.contains(id) ? drop(id) : abandoned_.insert(id);
  }

  void on_rejected(wire::Rejected::Reader rejected) {
    const AttemptId id = wire::read(rejected.getId());
    Open* open = current(id);
    if (open == nullptr) return;
    ended_.insert(id);
    open->worker = message().sender;
    fail(*open, wire::read(rejected.getError()), {rejected.getContextTokens(), rejected.getPromptTokens()});
  }

  void on_down(const Address& peer) override {
    SessionActor::on_down(peer);
    std::vector<CallId> affected;
    for (auto& [id, open] : calls_) {
      open.call.inquiry.lose(peer);
      if (open.caller == peer || (open.worker == peer && !open.call.has_ended())) affected.push_back(id);
    }
    for (const CallId id : affected)
      calls_.at(id).caller == peer ? drop(id)
                                   : fail(calls_.at(id), Error::unavailable("the upstream was lost"));
  }

  void fail(Open& open, const Error& cause, EngineCounts counts = {}) {
    withdraw(open);
    const Result<Duration> pause =
        open.call.retry(cause, std::exchange(open.worker, {}), counts, open.body.text());
    if (std::string changed = open.call.take_body(); !changed.empty())
      open.body = Bulk::of(std::make_shared<std::string>(std::move(changed)));
    open.router = {};
    if (!pause) return end(open.call.job.id.call, std::unexpected(pause.error()));
    after(*pause, [this, next = open.call.job.id] { route(next, now()); });
  }

  void withdraw(const Open& open) {
    const Address holder = open.worker ? open.worker : open.router;
    if (holder && !ended_.contains(open.call.job.id)) cancel(open.call.job.id, holder);
  }

  void end(CallId id, const Result<Usage>& outcome) {
    send(calls_.at(id).caller, ending(id, outcome), calls_.at(id).call.job.flow);
    drop(id);
  }

  void drop(CallId id) {
    const auto open = calls_.extract(id);
    withdraw(open.mapped());
    const ForwardedCall& call = open.mapped().call;
    if (call.relayed() > 0 && !call.has_ended()) send(open.mapped().caller, spending(id, call.spent(now())));
  }

  /// Of the last call that completed, or 0.
  double token_scale_ = 0;
  std::map<CallId, Open> calls_;
  RecentSet<CallId> abandoned_{tuning::remembered_cancels};
  /// The latest attempts that their workers have ended, and so need no `Cancel`.
  RecentSet<AttemptId> ended_{limits::fruitless_attempts};
};

}  // namespace

std::unique_ptr<Actor> make_forwarder(std::shared_ptr<const ModelCatalog> catalog,
                                      std::shared_ptr<const TextModel> model, const Address& owner) {
  return std::make_unique<Forwarder>(std::move(catalog), std::move(model), owner);
}

}  // namespace reprise
