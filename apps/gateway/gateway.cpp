#include "apps/gateway/gateway.hpp"

#include <algorithm>
#include <ranges>

#include "actors/session/session.hpp"
#include "actors/tuning.hpp"
#include "apps/gateway/admin/reports.hpp"
#include "apps/gateway/gateway_actor.hpp"
#include "apps/gateway/routes.hpp"

namespace reprise {

void Gateway::start() {
  Caller::start();
  on(&Gateway::on_cluster_event<wire::LoadEvent>);
  on(&Gateway::on_cluster_event<wire::ShardEvent>);
  on(&Gateway::on_cluster_event<wire::BacklogEvent>);
  on(&Gateway::on_cluster_event<wire::ScalerEvent>);
  on(&Gateway::on_cluster_event<wire::RosterEvent>);
  on(&Gateway::on_report);
  on_request(&Gateway::on_drain);
  for (const std::string_view watched : {role::worker, role::upstream, role::shard, role::router,
                                         role::scaler, role::discovery, role::gateway})
    watch(watched);
  started_s_ = unix_seconds();
  sweep();
  const auto handler = [this, door = door()](HttpRequest request, std::unique_ptr<Responder> responder) {
    door.post([this, request = std::move(request), responder = std::move(responder)]() mutable {
      serve_request(*this, request, std::move(responder));
    });
  };
  options_.attach(handler, make_precheck(options_));
}

void Gateway::on_joined(const Member& member) {
  if (member.role == role::shard) {
    cluster_.shards.try_emplace(member.address, member.name, Message::of<wire::ShardEvent>());
    subscribe<wire::ShardEvent>(member.address);
  } else if (member.role == role::router) {
    cluster_.backlogs.try_emplace(member.address);
    subscribe<wire::BacklogEvent>(member.address);
  } else if (member.role == role::scaler) {
    cluster_.scalers.try_emplace(member.address, member.model);
    subscribe<wire::ScalerEvent>(member.address);
  } else if (member.role == role::discovery) {
    subscribe<wire::RosterEvent>(member.address, true);
  } else if (member.role != role::gateway) {
    cluster_.workers.try_emplace(member.address, member.name, member.model);
    subscribe<wire::LoadEvent>(member.address);
  } else if (member.address != self()) {
    other_gateways_.insert(member.address);
    subscribe<wire::CallReport>(member.address);
  }
}

void Gateway::on_down(const Address& peer) {
  sessions_.forget(peer);
  cluster_.erase(peer);
  other_gateways_.erase(peer);
  Caller::on_down(peer);
}

/// Gateways send each other their call reports, so that each one shows the whole cluster's calls.
void Gateway::on_call_event(wire::CallEvent::Reader event) {
  CallReport report = telemetry_.end_call(event);
  if (!other_gateways_.empty())
    publish(Message::of<wire::CallReport>([&](auto out) { write_report(out, report); }));
  telemetry_.record(std::move(report));
}

/// If a load balancer polls `/health`, the gateway keeps listening until that has had time to see the 503.
void Gateway::on_drain(wire::Drain::Reader /*drain*/) {
  drain_ = message();
  options_.shed_connections();
  const bool is_polled = last_health_check_ && now() - *last_health_check_ < tuning::health_poll_window;
  after(is_polled ? tuning::drain_grace_period : std::chrono::seconds(), [this] {
    options_.stop_listening();
    finish_draining();
  });
}

void Gateway::finish_draining() {
  was_busy_ = !open_requests_.empty();
  after(tuning::drain_idle_time,
        [this] { was_busy_ ? finish_draining() : reply(*drain_, Message::of<wire::Done>()); });
}

void Gateway::check_health() {
  last_health_check_ = now();
  if (drain_) throw Error::unavailable("the gateway is draining");
  if (members(role::router).empty()) throw Error::unavailable("the cluster has no router");
  if (std::ranges::none_of(model_cards(), &ModelCard::context_tokens))
    throw Error::unavailable("no worker is ready");
}

std::string Gateway::metrics() const {
  return telemetry_.metrics() + cluster_metrics(cluster_, open_calls(), sessions_.size(),
                                                !options_.tenants->table()->problem.empty());
}

void Gateway::begin_request(AcceptedRequest accepted, const Tenant& tenant, const HttpRequest& http,
                            std::unique_ptr<Responder> responder) {
  auto& [model, request, session_names, turn, conversation_reservation] = accepted;
  const CallId id{random()};
  const auto places = std::make_shared<const std::vector<std::string>>(std::move(request.places));
  ReplyContext context{.id = id,
                       .model = request.reply_model.empty() ? NamedModel{model, request.calls.front().forwarding.adapter}.name() : request.reply_model,
                       .created_s = unix_seconds(),
                       .retries_only_streams = http.header("originator").starts_with("codex"),
                       .places = places,
                       .left_out = request.left_out};
  if (turn) {
    context.save = [this, tenant = tenant.id, turn = std::move(*turn)](const std::string& response_id,
                                                                       ChatMessage reply) mutable {
      turn.messages.push_back(std::move(reply));
      parser_.responses().save(tenant, response_id, std::move(turn), now());
    };
  }
  responder->on_hang_up([this, id, door = door()] { door.post([this, id] { end_request(id); }); });
  ResponseSender response(request, std::move(context), std::move(responder),
                          ReplyMemory(reply_budget_, tenant.id), now());
  OpenRequest& open = open_requests_.try_emplace(id, std::move(response)).first->second;
  open.body_reservation = http.body_reservation;
  open.conversation_reservation = std::move(conversation_reservation);
  was_busy_ = true;
  if (request.stream) keep_alive(id);

  const std::string root = session_tree_.root_of(tenant.id, session_names);
  const std::string& owner = root.empty() ? request.user : root;
  const std::string& task_name = owner.empty() ? session_names.flow : owner;
  // A session serves either built-in workers or upstreams, never both.
  const uint64_t scope = stable_hash(
      model->name,
      stable_hash(session_names.session.empty() ? owner : session_names.session, model->upstream ? 1 : 0));
  std::optional<uint64_t> task_id;
  if (!task_name.empty()) task_id = stable_hash(task_name);
  const std::string shown_name = display_name(task_name);
  for (size_t index = 0; index < request.calls.size(); ++index) {
    Call& call = request.calls[index];
    const Address session =
        session_for(model, SessionFingerprint(tenant.id, call.prompt, session_names.session, scope));
    if (session_names.is_last) sessions_.retire(session);
    if (!task_id) task_id = std::hash<Address>()(session);
    Flow task = call.flow;
    task.id = *task_id;
    call.flow.id = session_names.flow.empty() ? task.id : stable_hash(session_names.flow);
    open.calls[index] = {submit(session, model->name, call, observer(id, index)), session};
    telemetry_.begin_call(open.calls[index].first, {id, index, task, shown_name, model->name, places, date()},
                          {tenant.name, session_names.session, session, !session_names.parent.empty(),
                           call.forwarding.trace.trace_id()});
  }
}

void Gateway::keep_alive(CallId id) {
  if (const auto open = open_requests_.find(id); open != open_requests_.end())
    after(open->second.response.keep_alive(now()), [this, id] { keep_alive(id); });
}

Address Gateway::session_for(const std::shared_ptr<const TextModel>& model,
                             const SessionFingerprint& fingerprint) {
  const std::optional<Address> known = sessions_.find(fingerprint);
  const Address session = known ? *known : spawn(make_session(model, self(), options_.models));
  sessions_.begin_call(session, fingerprint);
  return session;
}

CallObserver Gateway::observer(CallId id, size_t index) {
  const auto on_delta = [this, id, index](const Delta& delta) {
    OpenRequest& open = open_requests_.at(id);
    const CallId call = open.calls.at(index).first;
    telemetry_.add_delta(call, delta);
    const auto on_written = [this, door = door(), call] { door.post([this, call] { mark_consumed(call); }); };
    if (!open.response.add(index, delta, now(), on_written)) end_request(id);
  };
  const auto on_end = [this, id, index](const Result<Usage>& outcome) {
    OpenRequest& open = open_requests_.at(id);
    sessions_.end_call(open.calls.extract(index).mapped().second, now(),
                       !outcome && outcome.error().remedy() == Remedy::back_off);
    if (open.response.end_call(outcome)) end_request(id);
  };
  return {on_delta, on_end};
}

void Gateway::end_request(CallId id) {
  const auto open = open_requests_.extract(id);
  if (!open) return;
  for (const auto& [call, session] : open.mapped().calls | std::views::values) {
    abandon(call);
    sessions_.end_call(session, now());
  }
  close_expired_sessions();
}

void Gateway::close_expired_sessions() {
  for (const Address& session : sessions_.take_expired(now())) close_session(session);
}

void Gateway::sweep() {
  telemetry_.sweep(date());
  close_expired_sessions();
  parser_.responses().drop_expired(now());
  after(std::chrono::minutes(1), [this] { sweep(); });
}

std::unique_ptr<Actor> make_gateway(GatewayOptions options) {
  return std::make_unique<Gateway>(std::move(options));
}

}  // namespace reprise
