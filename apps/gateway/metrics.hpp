#pragma once

#include <memory>
#include <span>
#include <string>

#include "schema/call.capnp.h"
#include "schema/job.hpp"

namespace prometheus {
class Registry;
}

namespace reprise {

struct WorkerStatus {
  std::string name;
  std::string model;
  Load load;
};

/// What `/metrics` shows. Labels come from the cluster's configuration and never from a request.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void record(wire::CallEvent::Reader event);
  /// In Prometheus's text format.
  std::string render(std::span<const WorkerStatus> workers, size_t open_calls, size_t sessions) const;

 private:
  std::unique_ptr<prometheus::Registry> calls_;
};

}  // namespace reprise
