#pragma once

#include <map>
#include <memory>

#include "apps/gateway/usage/task_meter.hpp"

namespace prometheus {
class Registry;
}

namespace reprise {

/// The Prometheus metrics of the cluster's calls and tasks. No label comes from a request, so the number of
/// series for each model is fixed.
class CallMetrics {
 public:
  CallMetrics();
  ~CallMetrics();

  void record(const CallReport& call, const Rates& rates);
  /// Counts the tasks that have been left open for too long.
  void sweep(WallTime now);
  /// In Prometheus's text format.
  std::string render() const;

 private:
  struct ModelSeries;

  ModelSeries& of(const std::string& model);

  std::unique_ptr<prometheus::Registry> registry_;
  std::map<std::string, std::unique_ptr<ModelSeries>> models_;
  TaskMeter tasks_;
};

}  // namespace reprise
