#include "apps/gateway/admin/telemetry.hpp"

#include "actors/cluster/drain_request.hpp"
#include "apps/gateway/admin/admin.hpp"
#include "apps/gateway/admin/cluster_metrics.hpp"
#include "apps/gateway/admin/overview.hpp"
#include "apps/gateway/admin/status_report.hpp"
#include "apps/gateway/usage/call_report_formats.hpp"
#include "apps/gateway/usage/traffic_shape.hpp"
#include "schema/codec/call_wire.hpp"
#include "schema/codec/upstream_wire.hpp"
#include "schema/job_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace {

/// In an engine's own words it is a finish reason. Within a string, its quotes would be escaped.
bool calls_tools(const Delta& delta) {
  return !delta.tool_calls.empty() || delta.verbatim.contains(R"(:"tool_calls")") ||
         delta.verbatim.contains(R"(: "tool_calls")");
}

ClusterFeatures equipment_of(const ClusterView& cluster) {
  ClusterFeatures equipment{.workers = cluster.workers.size(),
                            .has_shards = !cluster.shards.empty(),
                            .has_scaler = !cluster.scalers.empty()};
  for (const WorkerStatus& worker : cluster.workers | std::views::values) {
    equipment.has_upstreams |= worker.load.capabilities.is_upstream;
    equipment.has_roles |= worker.load.role != WorkerRole::mixed;
    equipment.guesses |= worker.load.totals.draft_tokens > 0;
  }
  return equipment;
}

}  // namespace

void Telemetry::start() {
  Caller::start();
  on(&Telemetry::on_load);
  on(&Telemetry::on_shard);
  on(&Telemetry::on_backlog);
  on(&Telemetry::on_scaler);
  on(&Telemetry::on_roster);
  on(&Telemetry::on_report);
  for (const std::string_view watched :
       {role::worker, role::upstream, role::shard, role::router, role::scaler, role::keeper, role::gateway})
    watch(watched);
  sweep();
}

void Telemetry::sweep() {
  metrics_.sweep(date());
  after(std::chrono::minutes(1), [this] { sweep(); });
}

void Telemetry::on_joined(const Member& member) {
  if (member.role == role::shard) {
    cluster_.shards.try_emplace(member.address, member.name, Message::of<wire::ShardEvent>());
    subscribe<wire::ShardEvent>(member.address);
  } else if (member.role == role::router) {
    cluster_.backlogs.try_emplace(member.address);
    subscribe<wire::BacklogEvent>(member.address);
  } else if (member.role == role::scaler) {
    cluster_.scalers.try_emplace(member.address, member.model);
    subscribe<wire::ScalerEvent>(member.address);
  } else if (member.role == role::keeper) {
    subscribe<wire::RosterEvent>(member.address, true);
  } else if (member.role != role::gateway) {
    cluster_.workers.try_emplace(member.address, member.name, member.model);
    subscribe<wire::LoadEvent>(member.address);
  } else if (member.address != self()) {
    other_gateways_.insert(member.address);
    subscribe<wire::CallReport>(member.address);
  }
}

void Telemetry::on_down(const Address& peer) {
  cluster_.workers.erase(peer);
  cluster_.shards.erase(peer);
  cluster_.scalers.erase(peer);
  cluster_.backlogs.erase(peer);
  cluster_.rosters.erase(peer);
  other_gateways_.erase(peer);
  Caller::on_down(peer);
}

void Telemetry::on_load(wire::LoadEvent::Reader event) {
  if (const auto found = cluster_.workers.find(message().sender); found != cluster_.workers.end())
    found->second.load = wire::read(event);
}

void Telemetry::on_shard(wire::ShardEvent::Reader /*event*/) {
  if (const auto found = cluster_.shards.find(message().sender); found != cluster_.shards.end())
    found->second.event = message();
}

void Telemetry::on_backlog(wire::BacklogEvent::Reader event) {
  if (const auto found = cluster_.backlogs.find(message().sender); found != cluster_.backlogs.end())
    found->second = wire::read_list(event.getModels(), wire::reader);
}

void Telemetry::on_scaler(wire::ScalerEvent::Reader /*event*/) {
  if (const auto found = cluster_.scalers.find(message().sender); found != cluster_.scalers.end())
    found->second.event = message();
}

void Telemetry::on_roster(wire::RosterEvent::Reader event) {
  cluster_.rosters[message().sender] = wire::read(event);
}

void Telemetry::on_report(wire::CallReport::Reader report) {
  keep(read_report(report));
}

void Telemetry::note_call(CallId call, UsageLog::Opening opening, Origin origin) {
  const uint64_t task = stable_hash(opening.flow.id, opening.flow.tenant);
  // A named session is the same at every gateway.
  const uint64_t session = origin.session_name.empty()
                               ? stable_hash(std::hash<Address>()(origin.session), task)
                               : stable_hash(origin.session_name, task);
  drafts_[call] = {{.id = opening.reply,
                    .model = opening.model,
                    .tenant = std::move(origin.tenant),
                    .call_class = opening.flow.call_class,
                    .task = task,
                    .task_name = opening.task_name,
                    .session = session,
                    .session_name = kept_name(origin.session_name),
                    .ends_task = !origin.is_sub_agent,
                    .began = opening.date},
                   std::move(origin.trace_id)};
  ledger_.open(call, std::move(opening));
}

void Telemetry::note_delta(CallId call, const Delta& delta) {
  if (calls_tools(delta)) drafts_.at(call).report.ends_task = false;
}

void Telemetry::on_call_event(wire::CallEvent::Reader event) {
  const CallId call{event.getCall()};
  auto [report, trace_id] = std::move(drafts_.extract(call).mapped());
  const std::string_view error_code = event.isError() ? wire::view(event.getError()) : "";
  report.seconds = event.getSeconds();
  report.first_token_s = event.getFirstDeltaSeconds();
  report.status = event.isError() ? CallStatus::failed : CallStatus::cancelled;
  if (event.isUsage()) {
    report.status = CallStatus::completed;
    report.usage = wire::read(event.getUsage());
    if (options_.recorder) options_.recorder->record(report);
    report.usage.footprint.marks = std::vector<uint32_t>();
    ledger_.charge(call, report.usage);
  }
  ledger_.close(call, report.status, report.seconds, error_code);
  if (log::shows_calls()) log::call(log_line(report, options_.prices, error_code, trace_id));
  if (!other_gateways_.empty())
    publish(Message::of<wire::CallReport>([&](auto out) { write_report(out, report); }));
  keep(std::move(report));
}

void Telemetry::keep(CallReport report) {
  metrics_.record(report, options_.prices.of(report.model));
  report.usage.route = {};
  if (recent_.size() == limits::recent_calls) recent_.pop_front();
  recent_.push_back(std::move(report));
}

std::string Telemetry::metrics(size_t sessions) const {
  return metrics_.render() +
         cluster_metrics(cluster_, open_calls(), sessions, !options_.tenants->table()->problem.empty());
}

bool Telemetry::is_local(const HttpRequest& request) const {
  return !options_.is_beyond_loopback && !is_proxied(request);
}

void Telemetry::answer_admin(const HttpRequest& request, std::unique_ptr<Responder>& responder) {
  if (!is_local(request)) require_admin(request, options_.admin_key);
  // Tenants may reach loopback too, from the same machine or through a proxy that leaves no mark.
  const bool is_operator = options_.tenants->table()->is_open() || bears_key(request, options_.admin_key);
  if (request.path == "/admin/status") {
    require_method(request, "GET");
    std::string problem = options_.tenants->table()->problem;
    if (!problem.empty() && !is_operator) problem = "the log says why";
    spawn(make_status_report(std::move(responder), cluster_, options_.expected_nodes, std::move(problem),
                             overview_of(recent_, options_.prices, is_operator, date())));
  } else if (request.path == "/admin/traffic") {
    require_method(request, "GET");
    responder->respond({.body = traffic_report(recent_, equipment_of(cluster_))});
  } else if (request.path == "/admin/drain") {
    require_method(request, "POST");
    // Even on loopback, which the machine's other users can reach.
    require_admin(request, options_.admin_key);
    dismiss(request, responder);
  } else {
    throw Error(Remedy::fix_request,
                fmt::format("there is no route {}; try /admin/status, /admin/traffic or /admin/drain",
                            in_quotes(request.path)),
                "not_found");
  }
}

void Telemetry::dismiss(const HttpRequest& request, std::unique_ptr<Responder>& responder) {
  std::string name(parse_body(request).root().at("name").as_string());
  spawn(make_dismissal(std::move(name), [responder = std::move(responder)](const Result<void>& begun) {
    responder->respond(begun ? HttpResponse{.status = 202, .body = R"({"status":"draining"})"}
                             : error_response(begun.error()));
  }));
}

}  // namespace reprise
