#include "apps/gateway/gateway.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "actors/session/session.hpp"
#include "actors/tuning.hpp"
#include "apps/gateway/admin/admin.hpp"
#include "apps/gateway/admin/explain_routes.hpp"
#include "apps/gateway/admin/telemetry.hpp"
#include "apps/gateway/api/exchange.hpp"
#include "apps/gateway/api/model_cards.hpp"
#include "apps/gateway/api/request_parser.hpp"
#include "apps/gateway/api/token_counter.hpp"
#include "apps/gateway/dashboard/dashboard.hpp"
#include "apps/gateway/identity.hpp"
#include "apps/gateway/precheck.hpp"
#include "apps/gateway/sessions/session_directory.hpp"
#include "apps/gateway/tuning.hpp"

namespace reprise {
namespace {

std::string_view method_for(std::string_view path) {
  return api_at(path) || path == "/admin/drain" ? "POST" : "GET";
}

class Gateway : public Telemetry {
 public:
  explicit Gateway(GatewayOptions given) : Telemetry(std::move(given)), sessions_(options().session_bytes) {}

 private:
  /// A response under way, and the calls that it still waits for, with their sessions.
  struct OpenExchange {
    Exchange exchange;
    std::map<size_t, std::pair<CallId, Address>> calls;
    /// A request is kept, in one form or another, until its reply is over.
    std::shared_ptr<void> body_claim;
    std::unique_ptr<BodyBudget::Claim> conversation_claim;
  };

  void start() override {
    Telemetry::start();
    on_request(&Gateway::on_drain);
    started_s_ = unix_seconds();
    sweep_sessions();
    const auto handler = [this, door = door()](HttpRequest request, std::unique_ptr<Responder> responder) {
      door.post([this, request = std::move(request), responder = std::move(responder)]() mutable {
        try {
          answer(request, responder);
        } catch (const Error& error) {
          HttpResponse response = error_response(error, request.vendor());
          if (response.status == 405) response.headers.emplace_back("Allow", method_for(request.path));
          responder->respond(std::move(response));
        }
      });
    };
    options().attach(handler, make_screen(options()));
  }

  void on_down(const Address& peer) override {
    sessions_.forget(peer);
    Telemetry::on_down(peer);
  }

  /// It goes on serving while whoever watches its health learns to send calls elsewhere.
  void on_drain(wire::Drain::Reader /*drain*/) {
    drain_ = message();
    options().shed_connections();
    const bool is_watched = health_asked_ && now() - *health_asked_ < tuning::health_poller_about;
    after(is_watched ? tuning::drain_notice : std::chrono::seconds(), [this] {
      options().stop_listening();
      finish_draining();
    });
  }

  void finish_draining() {
    has_had_a_call_ = !exchanges_.empty();
    after(tuning::drain_quiet,
          [this] { has_had_a_call_ ? finish_draining() : reply(*drain_, Message::of<wire::Done>()); });
  }

  /// Takes `responder` only once nothing more can be thrown.
  void answer(HttpRequest& request, std::unique_ptr<Responder>& responder) {
    constexpr std::string_view model_route = "/v1/models/";
    const std::string& path = request.path;
    // The screen has seen to all that a browser's preflight asks.
    if (request.method == "OPTIONS" && request.headers.contains("origin"))
      return responder->respond({.content_type = "text/plain"});
    if (path.starts_with("/admin/")) return answer_admin(request, responder);
    const bool is_open_route =
        path == "/health" || is_dashboard(path) || (path == "/metrics" && is_local(request));
    const Tenant tenant = is_open_route ? Tenant() : identify(*options().tenants->table(), request);
    if (const auto route = api_at(path)) {
      const auto [api, purpose] = *route;
      AcceptedRequest accepted = intake_.accept(api, purpose, tenant, request, now());
      if (purpose == Purpose::reply)
        return begin_exchange(std::move(accepted), tenant, request, std::move(responder));
      spawn(make_token_counter(accepted.model, std::move(accepted.request.calls.front()), request,
                               std::move(responder)));
      return;
    }

    HttpResponse response;
    if (path == "/health") {
      response = health();
    } else if (path == "/metrics") {
      response = {.content_type = "text/plain; version=0.0.4; charset=utf-8",
                  .body = metrics(sessions_.size())};
    } else if (is_dashboard(path)) {
      response = dashboard_file(path);
    } else if (path.starts_with(explain_routes)) {
      guard_task_names(request);
      response.body = explain(ledger(), tenant.id, path);
    } else if (path == "/v1/models") {
      response.body = model_list(cards_of(*options().models, cluster(), started_s_), request.vendor());
    } else if (path.starts_with(model_route)) {
      const NamedModel named = intake_.find_model(path.substr(model_route.size()));
      response.body = model_card(card_of(named, cluster(), started_s_), request.vendor());
    } else {
      throw Error(Remedy::fix_request,
                  fmt::format("there is no route {}; try /v1/chat/completions, /v1/responses, /v1/messages, "
                              "/v1/completions or /v1/models",
                              in_quotes(path)),
                  "not_found");
    }
    require_method(request, "GET");
    responder->respond(std::move(response));
  }

  /// Callers who have no key are all one tenant, so its tasks have the names of other people's sessions.
  void guard_task_names(const HttpRequest& request) const {
    if (is_local(request) || !request.path.starts_with("/reprise/tasks")) return;
    const std::shared_ptr<const TenantTable> table = options().tenants->table();
    const bool is_known = owner_of_key(*table, request) != nullptr ||
                          (!table->is_open() && !request.header(table->tenant_header).empty());
    if (!is_known) require_admin(request, options().admin_key);
  }

  HttpResponse health() {
    health_asked_ = now();
    if (drain_) throw Error::unavailable("the gateway is draining");
    if (members(role::router).empty()) throw Error::unavailable("the cluster has no router");
    if (std::ranges::none_of(cards_of(*options().models, cluster(), started_s_), &ModelCard::context_tokens))
      throw Error::unavailable("no worker is ready");
    return {.body = R"({"status":"ok"})"};
  }

  void begin_exchange(AcceptedRequest accepted, const Tenant& tenant, const HttpRequest& http,
                      std::unique_ptr<Responder> responder) {
    auto& [model, request, lineage, turn, conversation_claim] = accepted;
    const CallId id{random()};
    const auto places = std::make_shared<const std::vector<std::string>>(std::move(request.places));
    ReplyContext context{.id = id,
                         .model = NamedModel{model, request.calls.front().forwarding.adapter}.name(),
                         .created_s = unix_seconds(),
                         .retries_only_streams = http.header("originator").starts_with("codex"),
                         .places = places,
                         .left_out = request.left_out};
    if (turn) context.keep = keeper(tenant.id, std::move(*turn));
    responder->on_hang_up([this, id, door = door()] { door.post([this, id] { end_exchange(id); }); });
    Exchange exchange(request, std::move(context), std::move(responder), ReplyMemory(replies_, tenant.id),
                      now());
    OpenExchange& open = exchanges_.try_emplace(id, std::move(exchange)).first->second;
    open.body_claim = http.body_claim;
    open.conversation_claim = std::move(conversation_claim);
    has_had_a_call_ = true;
    if (request.stream) keep_alive(id);

    const std::string root = ancestry_.root_of(tenant.id, lineage);
    const std::string& owner = root.empty() ? request.user : root;
    const std::string& task_name = owner.empty() ? lineage.flow : owner;
    // A session is for one kind of worker.
    const uint64_t scope = stable_hash(
        model->name, stable_hash(lineage.session.empty() ? owner : lineage.session, model->upstream ? 1 : 0));
    std::optional<uint64_t> task_id;
    if (!task_name.empty()) task_id = stable_hash(task_name);
    const std::string shown_name = kept_name(task_name);
    for (size_t index = 0; index < request.calls.size(); ++index) {
      Call& call = request.calls[index];
      const Address session =
          session_for(model, SessionClues(tenant.id, call.prompt, lineage.session, scope));
      if (lineage.is_last) sessions_.retire(session);
      if (!task_id) task_id = std::hash<Address>()(session);
      Flow task = call.flow;
      task.id = *task_id;
      call.flow.id = lineage.flow.empty() ? task.id : stable_hash(lineage.flow);
      open.calls[index] = {submit(session, model->name, call, observer(id, index)), session};
      note_call(
          open.calls[index].first, {id, index, task, shown_name, model->name, places, date()},
          {tenant.name, lineage.session, session, !lineage.parent.empty(), call.forwarding.trace.trace_id()});
    }
  }

  ReplyContext::ResponseSaver keeper(uint64_t tenant, ResponseStore::Turn turn) {
    return [this, tenant, turn = std::move(turn)](const std::string& id, ChatMessage said) mutable {
      turn.messages.push_back(std::move(said));
      intake_.responses().keep(tenant, id, std::move(turn), now());
    };
  }

  void keep_alive(CallId id) {
    if (const auto open = exchanges_.find(id); open != exchanges_.end())
      after(open->second.exchange.keep_alive(now()), [this, id] { keep_alive(id); });
  }

  Address session_for(const std::shared_ptr<const TextModel>& model, const SessionClues& clues) {
    const std::optional<Address> known = sessions_.find(clues);
    const Address session = known ? *known : spawn(make_session(model, self(), options().models));
    sessions_.begin_call(session, clues);
    return session;
  }

  CallObserver observer(CallId id, size_t index) {
    const auto on_delta = [this, id, index](const Delta& delta) {
      OpenExchange& open = exchanges_.at(id);
      const CallId call = open.calls.at(index).first;
      note_delta(call, delta);
      const auto taken = [this, door = door(), call] { door.post([this, call] { mark_consumed(call); }); };
      if (!open.exchange.add(index, delta, now(), taken)) end_exchange(id);
    };
    const auto on_end = [this, id, index](const Result<Usage>& outcome) {
      OpenExchange& open = exchanges_.at(id);
      sessions_.end_call(open.calls.extract(index).mapped().second, now(),
                         !outcome && outcome.error().remedy() == Remedy::back_off);
      if (open.exchange.end_call(outcome)) end_exchange(id);
    };
    return {on_delta, on_end};
  }

  void end_exchange(CallId id) {
    const auto open = exchanges_.extract(id);
    if (!open) return;
    for (const auto& [call, session] : open.mapped().calls | std::views::values) {
      abandon(call);
      sessions_.end_call(session, now());
    }
    close_expired_sessions();
  }

  void close_expired_sessions() {
    for (const Address& session : sessions_.take_expired(now())) close_session(session);
  }

  void sweep_sessions() {
    close_expired_sessions();
    intake_.responses().drop_expired(now());
    after(std::chrono::minutes(1), [this] { sweep_sessions(); });
  }

  int64_t unix_seconds() const { return std::chrono::system_clock::to_time_t(date()); }

  int64_t started_s_ = 0;
  RequestParser intake_{options(), cluster(), [this] { return random(); }};
  std::shared_ptr<BodyBudget> replies_ = std::make_shared<BodyBudget>(options().budget_bytes);
  SessionDirectory sessions_;
  Ancestry ancestry_;
  std::map<CallId, OpenExchange> exchanges_;
  std::optional<Time> health_asked_;
  std::optional<Message> drain_;
  /// Since a drain last looked.
  bool has_had_a_call_ = false;
};

}  // namespace

std::unique_ptr<Actor> make_gateway(GatewayOptions options) {
  return std::make_unique<Gateway>(std::move(options));
}

}  // namespace reprise
