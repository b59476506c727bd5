#include "actors/session/session.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "actors/session/attempt_machine.hpp"
#include "actors/session/backends/tokens/token_backend.hpp"
#include "actors/session/backends/upstream/upstream_backend.hpp"
#include "schema/codec/upstream_wire.hpp"
#include "schema/job_wire.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

ReusablePrefix read_recalled(wire::Recalled::Reader recalled) {
  Call call = wire::read(recalled.getSubmit());
  return {std::make_shared<const CacheInputs>(recalled.getModel(), call.cache_scope, call.cache_salt,
                                              std::move(call.prompt),
                                              std::chrono::system_clock::from_time_t(recalled.getUnixS())),
          recalled.getPromptTokens()};
}

/// The actor of one conversation. It converts messages to and from the events of its `AttemptMachine`.
class Session : public Actor, AttemptMachine::Effects {
 public:
  Session(SessionState state, const Address& owner) : state_(std::move(state)), owner_(owner) {}

 private:
  void start() override {
    on_request(&Session::on_submit);
    on_request(&Session::on_recall);
    on(&Session::on_consumed);
    on(&Session::on_abandon);
    on(&Session::on_close);
    on(&Session::on_progress);
    on(&Session::on_relayed);
    on(&Session::on_rejected);
    monitor(owner_);
  }

  void on_submit(wire::Submit::Reader submit) {
    const CallId id{submit.getCall()};
    if (machine_.knows(id)) throw Error::invalid("the call's id has been used");
    Call call = wire::read(submit);
    const Flow flow = call.flow = message().flow;
    if (!state_.refresh_model()) {
      quit();
      throw Error(ErrorKind::model_changed,
                  "the model has moved between built-in workers and upstreams; try again");
    }
    if (call.prefetch_to) return prefetch(id, std::move(call));

    const Time began = now();
    std::unique_ptr<Backend> backend = make_backend(id, std::move(call));
    backend->analysis().prepared(now() - began);
    const Address related = wire::read(submit.getRelative());
    reply(Message::of<wire::Done>());
    machine_.submit(id, {std::move(backend), message().sender, flow, related}, now());
  }

  std::unique_ptr<Backend> make_backend(CallId id, Call call) {
    if (state_.model->upstream)
      return std::make_unique<UpstreamBackend>(id, std::move(call), message().bulk, self(), state_, date());
    return std::make_unique<TokenBackend>(id, std::move(call), self(), state_, date());
  }

  /// A prefetch is quick and changes no answer, so it is neither retried nor cancelled.
  void prefetch(CallId id, Call call) {
    if (state_.model->upstream) throw Error::invalid("an upstream engine cannot prefetch");
    const std::optional<Address> router = find_router();
    if (!router) throw AttemptMachine::no_router();
    check_limits(call);
    const Usage usage = state_.history.advance(call, date());
    reply(Message::of<wire::Done>());
    Message query = Message::of<wire::Prefetch>([&](auto out) {
      out.setModel(wire::text(state_.model->name));
      out.setWorker(wire::text(*call.prefetch_to));
      wire::write(out.initKeys(state_.history.keys().size()), state_.history.keys());
      out.setRetentionS(static_cast<uint32_t>(SessionState::retention_of(call, true).count()));
      wire::write(out.initQuota(), call.quota);
    });
    query.flow = call.flow;
    const auto on_done = [=, this, caller = message().sender,
                          flow = call.flow](const Result<wire::Prefetched::Reader>& done) {
      send_end(caller, id, done.transform([&](wire::Prefetched::Reader prefetched) {
        Usage total = usage;
        total.cached_by_tier = wire::read_by_tier<uint32_t>(prefetched.getCachedTokens());
        total.cached_tokens = total.cached_by_tier.total();
        total.worker = prefetched.getWorker();
        return total;
      }),
               flow);
    };
    request<wire::Prefetched>(*router, std::move(query), limits::queue_wait, on_done);
    state_.previous_call.record(id, std::move(call), state_.model->name, state_.history, date());
  }

  void on_recall(wire::Recall::Reader /*recall*/) {
    const ReusablePrefix& prefix = state_.previous_call.reusable_prefix();
    if (!prefix.inputs || message().flow.tenant != state_.previous_call.tenant())
      throw Error::invalid("the session has no call to compare with");
    const CacheInputs& inputs = *prefix.inputs;
    reply(Message::of<wire::Recalled>([&](auto out) {
      wire::write(
          out.initSubmit(), {},
          {.cache_scope = inputs.cache_scope, .cache_salt = inputs.cache_salt, .prompt = inputs.prompt});
      out.setModel(wire::text(inputs.model));
      out.setUnixS(std::chrono::system_clock::to_time_t(inputs.date));
      out.setPromptTokens(prefix.tokens);
    }));
  }

  void on_consumed(wire::Consumed::Reader consumed) {
    machine_.on_consumed(CallId{consumed.getCall()}, consumed.getDeltas());
  }

  void on_abandon(wire::Abandon::Reader abandon) { machine_.abandon(CallId{abandon.getCall()}, now()); }

  /// Routers and workers monitor their sessions, so ending is enough to cancel every job.
  void on_close(wire::Close::Reader /*close*/) { quit(); }

  void on_progress(wire::Progress::Reader progress) {
    machine_.on_output(message().sender, {wire::read(progress), wire::view(progress.getWorker())}, now());
  }

  void on_relayed(wire::Relayed::Reader relayed) {
    WorkerOutput output{.progress = {wire::read(relayed.getId()), relayed.getPosition()},
                        .events = wire::view(relayed.getEvents())};
    if (relayed.hasPrelude()) output.progress.first_token_info = wire::read(relayed.getPrelude());
    if (relayed.hasReceipt()) output.result = wire::read(relayed.getReceipt());
    machine_.on_output(message().sender, std::move(output), now());
  }

  void on_rejected(wire::Rejected::Reader rejected) {
    machine_.on_rejected({wire::read(rejected.getId()), wire::read(rejected.getError()), message().sender,
                          rejected.getContextTokens(), rejected.getPromptTokens()},
                         now());
  }

  void on_down(const Address& peer) override {
    if (peer == owner_) quit();
    machine_.on_down(peer, now());
  }

  /// By rendezvous hashing, all sessions of a model pick the same router. So one router sees all of the
  /// model's shares, quotas and forks.
  std::optional<Address> find_router() const override {
    const std::vector<Member> routers = members(role::router);
    if (routers.empty()) return std::nullopt;
    const auto score = [&](const Member& router) {
      return stable_hash(router.name, stable_hash(state_.model->name));
    };
    return std::ranges::max_element(routers, {}, score)->address;
  }

  std::vector<Address> live_workers() const override {
    return members(role::worker) | std::views::transform(&Member::address) | std::ranges::to<std::vector>();
  }

  bool is_local(const Address& peer) const override { return peer.node == self().node; }
  void watch_peer(const Address& peer) override { monitor(peer); }

  void route_later(const AttemptId& id, Time since, Duration delay) override {
    after(delay, [this, id, since] { machine_.route(id, since, now()); });
  }

  void send_job(const Address& router, const JobRequest& job_request) override {
    Message generate = Message::of<wire::Generate>([&](auto out) {
      wire::write(out, job_request.job);
      out.setModel(wire::text(job_request.model));
      wire::write_list(out.initAvoid(job_request.avoid.size()), job_request.avoid, wire::writer);
      if (job_request.forwarded != nullptr) wire::write(out.initErrand(), *job_request.forwarded);
    });
    generate.flow = job_request.job.flow;
    if (job_request.body != nullptr) generate.bulk = *job_request.body;
    const auto on_answer = [this, id = job_request.job.id](const Result<wire::Assigned::Reader>& assigned) {
      machine_.on_routed(id, assigned.transform([](auto in) { return wire::read(in.getWorker()); }), now());
    };
    request<wire::Assigned>(router, std::move(generate), limits::queue_wait + std::chrono::minutes(1),
                            on_answer);
  }

  void send_credit(const Address& worker, const AttemptId& id, uint32_t credit, const Flow& flow) override {
    Message grant = Message::of<wire::Credit>([&](auto out) {
      wire::write(out.initId(), id);
      out.setTokens(credit);
    });
    send(worker, std::move(grant), flow);
  }

  void send_cancel(const Address& holder, const AttemptId& id) override {
    send(holder, Message::of<wire::Cancel>([&](auto out) { wire::write(out.initId(), id); }));
  }

  void request_previous_call(const Address& related, CallId id, const Flow& flow) override {
    Message query = Message::of<wire::Recall>();
    query.flow = flow;
    const auto on_answer = [this, id](const Result<wire::Recalled::Reader>& last) {
      machine_.on_related_previous_call(id, last ? std::optional(read_recalled(*last)) : std::nullopt, now());
    };
    request<wire::Recalled>(related, std::move(query), limits::wait_for_node, on_answer);
  }

  void send_delta(const Address& caller, CallId id, const Delta& delta, const Flow& flow) override {
    send(caller, Message::of<wire::Delta>([&](auto out) { wire::write(out, id, delta); }), flow);
  }

  void send_partial_usage(const Address& caller, CallId id, const Usage& usage) override {
    send(caller, Message::of<wire::Spent>([&](auto out) {
           out.setCall(std::to_underlying(id));
           wire::write(out.initUsage(), usage);
         }));
  }

  void send_end(const Address& caller, CallId id, const Result<Usage>& outcome, const Flow& flow) override {
    Message ended = Message::of<wire::Ended>([&](auto out) {
      out.setCall(std::to_underlying(id));
      outcome ? wire::write(out.initUsage(), *outcome) : wire::write(out.initError(), outcome.error());
    });
    send(caller, std::move(ended), flow);
  }

  SessionState state_;
  Address owner_;
  AttemptMachine machine_{*this, state_.previous_call};
};

}  // namespace

std::unique_ptr<Actor> make_session(std::shared_ptr<const TextModel> model, const Address& owner,
                                    std::shared_ptr<const ModelCatalog> catalog) {
  return std::make_unique<Session>(SessionState(std::move(catalog), std::move(model)), owner);
}

}  // namespace reprise
