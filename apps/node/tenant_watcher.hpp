#pragma once

#include <memory>
#include <thread>

#include "actors/tenants/tenant_reloader.hpp"
#include "apps/node/cluster_spec.hpp"

namespace reprise {

/// Holds a node's tenants, and reloads them on its own thread, since actors must not block on files.
class TenantWatcher {
 public:
  /// Throws an `Error` if the first table cannot be loaded.
  TenantWatcher(const ClusterSpec& cluster, const NodeSpec& node);

  std::shared_ptr<const Tenants> tenants() const { return tenants_; }

 private:
  void watch(const std::stop_token& stop);
  void log_table(std::string_view verb) const;

  std::shared_ptr<Tenants> tenants_ = std::make_shared<Tenants>();
  TenantReloader reloader_;
  std::jthread thread_;
};

}  // namespace reprise
