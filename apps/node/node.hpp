#pragma once

#include <latch>
#include <list>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "actors/runtime/runtime.hpp"
#include "actors/runtime/supervisor.hpp"
#include "apps/net/http_server.hpp"
#include "apps/node/cluster_spec.hpp"
#include "apps/node/devices.hpp"
#include "apps/node/interrupts.hpp"
#include "apps/node/model_store.hpp"
#include "apps/node/tenant_watcher.hpp"
#include "apps/upstream/upstream_list_watcher.hpp"
#include "transport/transport.hpp"

namespace reprise {

/// One process's part in a cluster: its ports, its links and its actors.
class Node {
 public:
  /// Binds its ports and starts to link, which is quick, so that a mistake there is found before any
  /// download. It requests `stop` when another node tells it to shut down, and when its last actor has
  /// drained.
  Node(ClusterSpec cluster, NodeSpec spec, std::string secret, std::stop_source stop);
  /// Its `listen` port is the last that it frees.
  ~Node();

  /// Loads what the node's actors need, and starts them under a supervisor.
  void start_actors();
  /// After `start_actors`: waits for a stop, and then for the actors to drain if it was SIGTERM, or else for
  /// the workers' last writes to the shards.
  void run(const Interrupts& interrupts);
  /// Starts a client actor that is not in the cluster file. It is not restarted.
  Address start_client(std::unique_ptr<Actor> client);

  Runtime& runtime() { return *runtime_; }
  std::vector<LinkInfo> links() const { return transport_ ? transport_->links() : std::vector<LinkInfo>(); }

 private:
  using ActorFactory = decltype(ChildSpec::make);

  ActorFactory prepare(const GatewaySpec& gateway, HttpServer& http);
  ActorFactory prepare(const WorkerSpec& worker, const EnginePlan& plan);
  ActorFactory prepare(const UpstreamSpec& upstreams);
  ActorFactory prepare(const ShardSpec& shard) const;
  void stop_listening();
  void supervise(std::vector<ChildSpec> children);
  ChildSpec session_host();
  /// Loaded when first asked for, so that a node with only workers and routers needs none of their files.
  std::shared_ptr<const Tenants> tenants();

  ClusterSpec cluster_;
  NodeSpec spec_;
  std::string secret_;
  std::stop_source stop_;
  Address supervisor_;
  std::latch drained_{1};
  std::optional<TenantWatcher> tenant_watcher_;
  // Each of these is used by those after it.
  std::list<HttpServer> http_servers_;
  std::optional<HttpClients> http_clients_;
  EventSockets event_sockets_;
  std::list<UpstreamListWatcher> upstream_watchers_;
  Scheduler scheduler_;
  ModelStore models_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace reprise
