#pragma once

#include <map>

#include "apps/gateway/admin/cluster_view.hpp"
#include "apps/gateway/usage/call_metrics.hpp"
#include "apps/gateway/usage/recent_calls.hpp"
#include "apps/gateway/usage/trace_recorder.hpp"
#include "apps/gateway/usage/usage_log.hpp"
#include "schema/call.capnp.h"

namespace reprise {

/// Records calls. The usage log, the call log and the trace have this gateway's calls; the metrics and the
/// recent calls have those of all gateways.
class Telemetry {
 public:
  /// What a call's report needs that `UsageLog::CallStart` lacks.
  struct CallOrigin {
    std::string tenant;
    std::string session_name;
    Address session;
    bool is_sub_agent = false;
    std::string trace_id;
  };

  /// `recorder` may be null.
  Telemetry(Prices prices, std::shared_ptr<TraceRecorder> recorder)
      : usage_log_(std::move(prices)), recorder_(std::move(recorder)) {}

  void begin_call(CallId call, UsageLog::CallStart start, CallOrigin origin);
  void add_delta(CallId call, const Delta& delta);
  /// For what a failed or cancelled call used.
  void charge(CallId call, const Usage& usage) { usage_log_.charge(call, usage); }
  /// Returns the call's report, which the caller passes to `record`.
  CallReport end_call(wire::CallEvent::Reader event);
  /// Counts a call that has ended at any gateway.
  void record(CallReport report);
  void sweep(WallTime now) { metrics_.sweep(now); }

  const UsageLog& usage_log() const { return usage_log_; }
  const RecentCalls& recent_calls() const { return recent_; }
  std::string metrics() const { return metrics_.render(); }
  /// The body of `/admin/traffic`.
  std::string traffic(const ClusterView& cluster) const;

 private:
  struct PendingReport {
    CallReport report;
    std::string trace_id;
  };

  UsageLog usage_log_;
  std::shared_ptr<TraceRecorder> recorder_;
  std::map<CallId, PendingReport> pending_;
  CallMetrics metrics_;
  RecentCalls recent_;
};

}  // namespace reprise
