#pragma once

#include <memory>
#include <string>

#include "apps/gateway/cluster_view.hpp"
#include "schema/call.capnp.h"

namespace prometheus {
class Registry;
}

namespace reprise {

/// What `/metrics` shows. Labels come from the cluster's configuration and never from a request.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void record(wire::CallEvent::Reader event);
  /// In Prometheus's text format.
  std::string render(const ClusterView& cluster, size_t open_calls, size_t sessions) const;

 private:
  std::unique_ptr<prometheus::Registry> calls_;
};

}  // namespace reprise
