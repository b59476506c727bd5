#pragma once

#include <map>

#include "actors/client/caller.hpp"
#include "apps/gateway/admin/cluster_view.hpp"
#include "apps/gateway/gateway.hpp"
#include "apps/gateway/usage/call_metrics.hpp"
#include "apps/gateway/usage/recent_calls.hpp"
#include "apps/gateway/usage/usage_log.hpp"
#include "schema/blocks.capnp.h"
#include "schema/cluster.capnp.h"
#include "schema/job.capnp.h"
#include "schema/upstream.capnp.h"

namespace reprise {

/// The half of a gateway that watches the cluster and its calls, and answers its operators. Gateways tell
/// each other of their calls, so any one of them shows the whole.
class Telemetry : public Caller {
 protected:
  explicit Telemetry(GatewayOptions options) : options_(std::move(options)), ledger_(options_.prices) {
    cluster_.expected_rosters = options_.expected_rosters;
  }

  /// An override calls these too.
  void start() override;
  void on_down(const Address& peer) override;

  const GatewayOptions& options() const { return options_; }
  const ClusterView& cluster() const { return cluster_; }
  const UsageLog& ledger() const { return ledger_; }

  /// What is known of a call as it begins, beside what the ledger is told.
  struct Origin {
    std::string tenant;
    std::string session_name;
    Address session;
    bool is_sub_agent = false;
    std::string trace_id;
  };
  void note_call(CallId call, UsageLog::Opening opening, Origin origin);
  void note_delta(CallId call, const Delta& delta);

  std::string metrics(size_t sessions) const;
  /// Whether its caller is on this machine, as far as can be told.
  bool is_local(const HttpRequest& request) const;
  /// For a path under `/admin/`. Takes `responder` only once nothing more can be thrown.
  void answer_admin(const HttpRequest& request, std::unique_ptr<Responder>& responder);

 private:
  struct Draft {
    CallReport report;
    std::string trace_id;
  };

  void on_joined(const Member& member) override;
  void on_load(wire::LoadEvent::Reader event);
  void on_shard(wire::ShardEvent::Reader event);
  void on_backlog(wire::BacklogEvent::Reader event);
  void on_scaler(wire::ScalerEvent::Reader event);
  void on_roster(wire::RosterEvent::Reader event);
  void on_report(wire::CallReport::Reader report);
  void on_call_event(wire::CallEvent::Reader event) override;
  void on_spent(CallId call, const Usage& usage) override { ledger_.charge(call, usage); }
  void keep(CallReport report);
  void sweep();
  void dismiss(const HttpRequest& request, std::unique_ptr<Responder>& responder);

  GatewayOptions options_;
  ClusterView cluster_;
  std::set<Address> other_gateways_;
  UsageLog ledger_;
  std::map<CallId, Draft> drafts_;
  CallMetrics metrics_;
  RecentCalls recent_;
};

}  // namespace reprise
