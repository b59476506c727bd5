#pragma once

#include <map>
#include <set>

#include "actors/client/caller.hpp"
#include "apps/gateway/admin/telemetry.hpp"
#include "apps/gateway/api/model_cards.hpp"
#include "apps/gateway/api/request_parser.hpp"
#include "apps/gateway/api/response_sender.hpp"
#include "apps/gateway/sessions/session_directory.hpp"

namespace reprise {

/// The actor that serves HTTP: it turns requests into calls on sessions, and streams their replies back. Its
/// public methods are for the handlers in routes.cpp, which run in its turns.
class Gateway : public Caller {
 public:
  explicit Gateway(GatewayOptions options) : options_(std::move(options)) {}

  using Caller::date, Caller::spawn;
  const GatewayOptions& options() const { return options_; }
  const ClusterView& cluster() const { return cluster_; }
  const Telemetry& telemetry() const { return telemetry_; }

  AcceptedRequest parse(Api api, Purpose purpose, const Tenant& tenant, HttpRequest& http) {
    return parser_.accept(api, purpose, tenant, http, now());
  }
  /// Submits the request's calls to their sessions.
  void begin_request(AcceptedRequest accepted, const Tenant& tenant, const HttpRequest& http,
                     std::unique_ptr<Responder> responder);

  std::vector<ModelCard> model_cards() const { return cards_of(*options_.models, cluster_, started_s_); }
  ModelCard find_model_card(std::string_view name) {
    return card_of(parser_.find_model(name), cluster_, started_s_);
  }
  /// Throws an `Error` that says why no call could be served now.
  void check_health();
  /// In Prometheus's text format.
  std::string metrics() const;

 private:
  /// A response in progress, and the calls that it still waits for, with their sessions.
  struct OpenRequest {
    ResponseSender response;
    std::map<size_t, std::pair<CallId, Address>> calls;
    /// The request stays in memory in some form until the reply ends, so its claims do too.
    std::shared_ptr<void> body_reservation;
    std::unique_ptr<BodyBudget::Reservation> conversation_reservation;
  };

  void start() override;
  void on_joined(const Member& member) override;
  void on_down(const Address& peer) override;
  template <class Event>
  void on_cluster_event(Event::Reader event) {
    cluster_.update(message(), event);
  }
  void on_call_event(wire::CallEvent::Reader event) override;
  void on_spent(CallId call, const Usage& usage) override { telemetry_.charge(call, usage); }
  void on_report(wire::CallReport::Reader report) { telemetry_.record(read_report(report)); }
  void on_drain(wire::Drain::Reader drain);
  void finish_draining();

  void keep_alive(CallId id);
  Address session_for(const std::shared_ptr<const TextModel>& model, const SessionFingerprint& fingerprint);
  CallObserver observer(CallId id, size_t index);
  void end_request(CallId id);
  void close_expired_sessions();
  void sweep();
  int64_t unix_seconds() const { return std::chrono::system_clock::to_time_t(date()); }

  GatewayOptions options_;
  int64_t started_s_ = 0;
  ClusterView cluster_{.configured_upstreams = options_.configured_upstreams};
  std::set<Address> other_gateways_;
  Telemetry telemetry_{options_.prices, options_.recorder};
  RequestParser parser_{options_, cluster_, [this] { return random(); }};
  std::shared_ptr<BodyBudget> reply_budget_ = std::make_shared<BodyBudget>(options_.budget_bytes);
  SessionDirectory sessions_{options_.session_bytes};
  SessionTree session_tree_;
  std::map<CallId, OpenRequest> open_requests_;
  std::optional<Time> last_health_check_;
  std::optional<Message> drain_;
  /// Whether a request has been open since `finish_draining` last ran.
  bool was_busy_ = false;
};

}  // namespace reprise
