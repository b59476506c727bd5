#include "apps/node/node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "actors/cluster/drain_order.hpp"
#include "actors/cluster/node_agent.hpp"
#include "actors/router/router.hpp"
#include "actors/shard/folder_disk.hpp"
#include "actors/shard/shard.hpp"
#include "actors/worker/tuning.hpp"
#include "actors/worker/worker.hpp"
#include "apps/gateway/access.hpp"
#include "apps/gateway/gateway.hpp"
#include "apps/gateway/tuning.hpp"
#include "apps/node/extensions.hpp"
#include "apps/node/flush.hpp"
#include "apps/node/launch.hpp"
#include "apps/node/machine.hpp"
#include "apps/node/probe.hpp"
#include "gpu/cpu/memory.hpp"
#include "schema/cluster.capnp.h"
#include "schema/log.hpp"
#include "schema/util/byte_size.hpp"
#include "transport/ucx/ucx_transport.hpp"

namespace reprise {
namespace {

std::vector<std::string> addresses_to_dial(const ClusterSpec& cluster, const NodeSpec& self) {
  std::vector<std::string> addresses;
  for (const NodeSpec& node : cluster.nodes) {
    // One that a scaler may have left off dials the others when it starts.
    if (self.listen && cluster.is_scaled(node.name)) continue;
    if (node.listen && node.listen != self.listen) addresses.push_back(node.listen->text());
  }
  for (const HostPort& member : cluster.join) addresses.push_back(member.text());
  return addresses;
}

WorkerOptions options_of(const WorkerSpec& worker, uint32_t host_tokens, const ClusterSpec& cluster,
                         ModelStore& models) {
  const uint32_t default_draft_tokens =
      worker.device.kind == Device::Kind::cuda ? 0 : tuning::cpu_draft_tokens;
  WorkerOptions options{.max_sequences = worker.max_sequences,
                        .host_tokens = host_tokens,
                        .shard_copies = cluster.shard_copies,
                        .always_fetch = worker.always_fetch,
                        .role = worker.role,
                        .draft_tokens = worker.draft_tokens.value_or(default_draft_tokens),
                        .warms_up = true,
                        .tokenizer = models.load_text(worker.model)->tokenizer,
                        .text_digest = models.load_text(worker.model)->text_digest};
  if (worker.person_step_ms > 0) options.interactive_step = std::chrono::milliseconds(worker.person_step_ms);
  return options;
}

/// The upstreams that the cluster file lists, so that no other model answers for one whose node has not
/// started.
std::vector<std::vector<ListedUpstream>> expected_upstreams_of(const ClusterSpec& cluster) {
  std::vector<std::vector<ListedUpstream>> lists;
  for (const NodeSpec& node : cluster.nodes) {
    for (const UpstreamSpec& upstreams : node.each<UpstreamSpec>()) {
      std::vector<ListedUpstream>& list = lists.emplace_back();
      const auto expect = [&](std::string place, const std::string& model) {
        if (model.empty() && cluster.is_scaled(node.name)) return;  // A scaler may leave it off for good.
        list.push_back({std::move(place), model.empty() ? std::vector<std::string>() : std::vector{model}});
      };
      for (const std::string& line : upstreams.lines) {
        const UpstreamSettings settings = upstreams.defaults.with_line(line);
        expect(settings.origin().text(), settings.model);
      }
      if (!upstreams.file.empty()) expect("list of " + node.name, upstreams.defaults.model);
    }
  }
  return lists;
}

size_t http_budget_bytes() {
  return std::max(machine_memory_bytes() / limits::http_budget_divisor, limits::http_budget_bytes);
}

/// Whether it may open sessions, as a gateway or any plug-in's actor may.
bool may_call(const ActorSpec& actor) {
  return std::holds_alternative<GatewaySpec>(actor.details) ||
         std::holds_alternative<PluginSpec>(actor.details);
}

void check_fits_memory(std::string_view what, uint64_t bytes) {
  if (bytes <= machine_memory_bytes()) return;
  throw Error::invalid(fmt::format("{} would take {}, and this machine has {}", what, format_byte_size(bytes),
                                   format_byte_size(machine_memory_bytes())));
}

/// Threads inherit how they are scheduled, so this comes before the node has any.
NodeSpec with_threads_prepared(NodeSpec node) {
  // A proxy's threads only pass small messages, but a worker's actor must preempt its engine.
  if (!node.each<UpstreamSpec>().empty() && node.each<WorkerSpec>().empty())
    machine::wake_without_preempting();
  return node;
}

/// More than a small machine has cores, so that a few sessions with long prompts hold up no other actor.
unsigned scheduler_threads() {
  return std::clamp(machine::cores(), 4U, 16U);
}

}  // namespace

Node::Node(ClusterSpec cluster, NodeSpec spec, std::string secret, std::stop_source stop)
    : cluster_(std::move(cluster)),
      spec_(with_threads_prepared(std::move(spec))),
      secret_(std::move(secret)),
      stop_(std::move(stop)),
      scheduler_(scheduler_threads()),
      models_(cluster_, stop_.get_token()) {
  machine::prepare_to_serve();
  for (const GatewaySpec& gateway : spec_.each<GatewaySpec>())
    http_servers_.emplace_back(gateway.http.host, gateway.http.port, limits::http_connections,
                               http_budget_bytes());
  if (spec_.health) http_servers_.emplace_back(spec_.health->host, spec_.health->port);

  std::vector<std::string> seeds = addresses_to_dial(cluster_, spec_);
  if (spec_.listen || !seeds.empty()) {
    const NodeIdentity identity{NodeId{machine::fresh_seed() | 1}, spec_.name,
                                spec_.listen ? spec_.listen->text() : ""};
    transport_ = make_ucx_transport({identity, secret_});
    runtime_ = std::make_unique<Runtime>(scheduler_, *transport_);
  } else {
    runtime_ = std::make_unique<Runtime>(scheduler_, machine::fresh_seed());
  }
  const ActorFactory agent = [transport = transport_.get(), seeds = std::move(seeds), stop = stop_] {
    return make_node_agent(transport, seeds, [stop] { std::stop_source(stop).request_stop(); });
  };
  runtime_->spawn(
      std::make_unique<Supervisor>(std::vector<ChildSpec>{{{std::string(role::node), spec_.name}, agent}}));
}

Node::~Node() {
  stop_listening();
  if (!spec_.listen) return;
  const Message leaving = Message::of<wire::Leaving>([&](auto out) { out.setAddress(spec_.listen->text()); });
  for (const Member& agent : runtime_->members(role::node)) runtime_->send(agent.address, leaving);
}

void Node::start_actors() {
  const bool has_callers = std::ranges::any_of(spec_.actors, may_call);
  if (has_callers) tenants();  // A mistake there is found before any download.
  load_plugins(cluster_);
  assign_devices(spec_);
  EnginePlanner engines(spec_, models_);
  std::vector<ChildSpec> children;
  std::map<std::string, int> counts;
  auto http = http_servers_.begin();
  for (const ActorSpec& actor : spec_.actors) {
    const std::string label = actor.type == role::discovery ? "discovery" : actor.type;
    ChildSpec& child = children.emplace_back(
        Member{actor.type, fmt::format("{}/{}-{}", spec_.name, label, counts[actor.type]++)});
    if (const auto* gateway = std::get_if<GatewaySpec>(&actor.details)) {
      child.make = prepare(*gateway, *http++);
    } else if (const auto* worker = std::get_if<WorkerSpec>(&actor.details)) {
      child.member.model = worker->model;
      child.make = prepare(*worker, engines.plan(*worker));
      child.member.text_digest = models_.load_text(worker->model)->text_digest;
    } else if (const auto* upstreams = std::get_if<UpstreamSpec>(&actor.details)) {
      child.make = prepare(*upstreams);
    } else if (const auto* router = std::get_if<RouterSpec>(&actor.details)) {
      make_routing_policy(*router);  // To find a mistake now.
      child.make = [router] { return make_router([router] { return make_routing_policy(*router); }); };
    } else if (const auto* shard = std::get_if<ShardSpec>(&actor.details)) {
      child.make = prepare(*shard);
    } else if (const auto* scaler = std::get_if<ScalerSpec>(&actor.details)) {
      child.member.model = scaler->model;
      child.make = [scaler, provider = make_provider(*scaler, cluster_, secret_)] {
        return make_scaler(scaler->config, provider);
      };
    } else {
      child.make = [&actor] { return make_plugin_actor(std::get<PluginSpec>(actor.details)); };
    }
  }
  if (has_callers) children.insert(children.begin(), session_host());

  if (spec_.health)
    children.push_back({{std::string(role::probe), spec_.name + "/probe"},
                        [http] { return std::make_unique<ReadinessProbe>(*http); }});
  supervise(std::move(children));
  for (const HttpServer& server : std::ranges::subrange(http_servers_.begin(), http))
    log::info("serving on {}", server.url());
}

void Node::run(const Interrupts& interrupts) {
  interrupts.wait();
  const bool drains = interrupts.was_terminated();
  if (drains) {
    log::info("draining; another signal ends it at once");
    runtime_->send(supervisor_, Message::of<wire::Dismiss>());
    drained_.wait();
  }
  log::info("stopping");
  stop_listening();
  if (!drains) flush_workers(*runtime_);
}

void Node::stop_listening() {
  for (HttpServer& server : http_servers_) server.stop_listening();
}

Address Node::start_client(std::unique_ptr<Actor> client) {
  supervise({session_host()});
  return runtime_->spawn(std::move(client), {"client", spec_.name + "/client-0"});
}

Node::ActorFactory Node::prepare(const GatewaySpec& gateway, HttpServer& http) {
  GatewayOptions options{.models = models_.catalog(),
                         .attach = std::bind_front(&HttpServer::serve, &http),
                         .tenants = tenants(),
                         .admin_key = admin_key_for(secret_),
                         .is_beyond_loopback = !is_loopback(gateway.http.host),
                         .sites = gateway.sites,
                         .configured_upstreams = expected_upstreams_of(cluster_),
                         .prices = cluster_.prices,
                         .aliases = cluster_.aliases,
                         .budget_bytes = http_budget_bytes(),
                         .shed_connections = [&http] { http.shed_connections(); },
                         .stop_listening = [&http] { http.stop_listening(); }};
  const auto share_bytes =
      static_cast<size_t>(tuning::session_memory_share * static_cast<double>(machine_memory_bytes()));
  options.session_bytes =
      gateway.session_bytes > 0 ? gateway.session_bytes : std::max(share_bytes, tuning::session_bytes);
  if (!gateway.trace_file.empty()) {
    // With a secret, the recordings of all of a cluster's gateways fit together.
    const uint64_t salt =
        secret_.empty() ? machine::fresh_seed() : root_key("the salt of traces", secret_).low;
    options.recorder = std::make_shared<TraceRecorder>(gateway.trace_file, salt);
  }
  for (const NodeSpec& node : cluster_.nodes) {
    if (!cluster_.is_scaled(node.name)) options.expected_nodes.push_back(node.name);
  }
  return [options] { return make_gateway(options); };
}

Node::ActorFactory Node::prepare(const WorkerSpec& worker, const EnginePlan& plan) {
  const size_t token_bytes = plan.factory.kv_bytes_per_token(plan.options.kv_bits);
  check_fits_memory("the host tier", plan.host_tokens * token_bytes);
  const WorkerOptions options = options_of(
      worker, plan.host_tokens * plan.factory.pages_per_block(plan.options.kv_bits), cluster_, models_);
  log::info(
      "a worker for {} on {}: {} MB of weights, {} KV tokens in {} MB, and a host tier of {} tokens in {} MB",
      in_quotes(worker.model), plan.factory.describe_device(plan.options),
      plan.factory.weight_bytes() / 1'000'000, plan.options.kv_tokens,
      plan.options.kv_tokens * token_bytes / 1'000'000, plan.host_tokens,
      plan.host_tokens * token_bytes / 1'000'000);
  return [plan, options] { return make_worker(plan.factory.make_engine(plan.options), options); };
}

Node::ActorFactory Node::prepare(const UpstreamSpec& upstreams) {
  if (!http_clients_) http_clients_.emplace();
  UpstreamListWatcher& watcher = upstream_watchers_.emplace_back(upstreams, *http_clients_, event_sockets_);
  return [&watcher] { return make_discovery(std::bind_front(&UpstreamListWatcher::listen, &watcher)); };
}

Node::ActorFactory Node::prepare(const ShardSpec& shard) const {
  check_fits_memory("a shard's RAM", shard.ram_bytes);
  const std::shared_ptr<Disk> disk =
      shard.folder.empty() ? nullptr : open_disk(shard.folder, shard.disk_bytes);
  log::info(
      "a shard with {} of RAM and {}", format_byte_size(shard.ram_bytes),
      disk ? fmt::format("{} in {}", format_byte_size(shard.disk_bytes), in_quotes(shard.folder.string()))
           : "no disk");
  return [ram_bytes = shard.ram_bytes, disk, copies = cluster_.shard_copies] {
    return make_shard(ram_bytes, disk, copies);
  };
}

void Node::supervise(std::vector<ChildSpec> children) {
  const auto on_empty = [this] {
    drained_.count_down();
    stop_.request_stop();
  };
  supervisor_ = runtime_->spawn(
      std::make_unique<Supervisor>(std::move(children), node_drain_policy(on_empty, cluster_.drain_timeout)),
      {std::string(role::supervisor), spec_.name + "/supervisor"});
}

ChildSpec Node::session_host() {
  // Before any call, so that one for a model whose workers are still starting is not given to another model.
  for (const WorkerSpec& worker : cluster_.each<WorkerSpec>()) models_.load_text(worker.model);
  // A fleet scaled to zero starts only when a call is queued for it, so its model is loaded now. An
  // upstream's model is not, since only the upstream can describe it.
  if (std::ranges::distance(cluster_.each<UpstreamSpec>()) == 0) {
    for (const ScalerSpec& scaler : cluster_.each<ScalerSpec>()) models_.load_text(scaler.model);
  }
  return {{std::string(role::session_host), spec_.name + "/session_host"}, [this, tenants = tenants()] {
            return make_session_host(models_.catalog(), models_.background_loader(), tenants);
          }};
}

std::shared_ptr<const Tenants> Node::tenants() {
  if (!tenant_watcher_) tenant_watcher_.emplace(cluster_, spec_);
  return tenant_watcher_->tenants();
}

}  // namespace reprise
