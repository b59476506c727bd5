#include "apps/gateway/admin/telemetry.hpp"

#include "apps/gateway/usage/traffic_shape.hpp"
#include "schema/codec/call_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// A passthrough reply shows it as a finish reason. The same text inside a JSON string would have its quotes
/// escaped, so it cannot match.
bool calls_tools(const Delta& delta) {
  return !delta.tool_calls.empty() || delta.passthrough_bytes.contains(R"(:"tool_calls")") ||
         delta.passthrough_bytes.contains(R"(: "tool_calls")");
}

ClusterFeatures features_of(const ClusterView& cluster) {
  ClusterFeatures features{.workers = cluster.workers.size(),
                           .has_shards = !cluster.shards.empty(),
                           .has_scaler = !cluster.scalers.empty()};
  for (const WorkerStatus& worker : cluster.workers | std::views::values) {
    features.has_upstreams |= worker.load.capabilities.is_upstream;
    features.is_disaggregated |= worker.load.role != WorkerRole::mixed;
    features.has_speculative_decoding |= worker.load.totals.draft_tokens > 0;
  }
  return features;
}

}  // namespace

void Telemetry::begin_call(CallId call, UsageLog::CallStart start, CallOrigin origin) {
  const uint64_t task = stable_hash(start.flow.id, start.flow.tenant);
  // A named session is the same at every gateway.
  const uint64_t session = origin.session_name.empty()
                               ? stable_hash(std::hash<Address>()(origin.session), task)
                               : stable_hash(origin.session_name, task);
  pending_[call] = {{.id = start.reply,
                     .model = start.model,
                     .tenant = std::move(origin.tenant),
                     .call_class = start.flow.call_class,
                     .task = task,
                     .task_name = start.task_name,
                     .session = session,
                     .session_name = display_name(origin.session_name),
                     .ends_task = !origin.is_sub_agent,
                     .began = start.date},
                    std::move(origin.trace_id)};
  usage_log_.open(call, std::move(start));
}

void Telemetry::add_delta(CallId call, const Delta& delta) {
  if (calls_tools(delta)) pending_.at(call).report.ends_task = false;
}

CallReport Telemetry::end_call(wire::CallEvent::Reader event) {
  const CallId call{event.getCall()};
  auto [report, trace_id] = std::move(pending_.extract(call).mapped());
  const std::string_view error_code = event.isError() ? wire::view(event.getError()) : "";
  report.seconds = event.getSeconds();
  report.ttft_s = event.getFirstDeltaSeconds();
  report.status = event.isError() ? CallStatus::failed : CallStatus::cancelled;
  if (event.isUsage()) {
    report.status = CallStatus::completed;
    report.usage = wire::read(event.getUsage());
    if (recorder_) recorder_->record(report);
    report.usage.prompt_shape.prefix_hashes = std::vector<uint32_t>();
    usage_log_.charge(call, report.usage);
  }
  usage_log_.close(call, report.status, report.seconds, error_code);
  if (log::shows_calls()) log::call(log_line(report, usage_log_.prices(), error_code, trace_id));
  return std::move(report);
}

void Telemetry::record(CallReport report) {
  metrics_.record(report, usage_log_.prices().of(report.model));
  report.usage.route = {};
  if (recent_.size() == limits::recent_calls) recent_.pop_front();
  recent_.push_back(std::move(report));
}

std::string Telemetry::traffic(const ClusterView& cluster) const {
  return traffic_report(recent_, features_of(cluster));
}

}  // namespace reprise
