#pragma once

#include <map>
#include <set>

#include "actors/scaler/hysteresis.hpp"
#include "schema/load.hpp"

namespace reprise {

struct Replica {
  /// Empty for a node that has linked, and is still loading its model.
  std::vector<Load> workers;
  bool is_upstream = false;
};

/// The autoscaling policy: which replicas to start, and which to drain. It goes by running and queued work,
/// and never by latency, which a long prompt raises however many workers there are.
class ScalePlan {
 public:
  struct Actions {
    std::vector<std::string> start;
    std::vector<std::string> drain;
    /// Those that have drained and exited, or never joined.
    std::vector<std::string> release;
  };

  /// As `ScalerEvent` in cluster.capnp.
  struct Status {
    uint32_t wanted = 0;
    uint32_t serving = 0;
    uint32_t starting = 0;
    uint32_t leaving = 0;
    double work = 0;
  };

  using Replicas = std::map<std::string, Replica>;

  explicit ScalePlan(ScalingConfig config) : config_(std::move(config)) {}

  /// Call this on every tick, and then `act` if this scaler is the leader.
  void observe(const Replicas& replicas, const Backlog& backlog, bool has_had_a_call, Time now);
  Actions act(const Replicas& replicas, Time now);
  /// One of its workers has begun to drain, whoever ordered that. It is released when it has gone.
  void note_drain(const std::string& name, bool is_upstream);
  void start_failed(const std::string& name, Time now);
  void drain_failed(const std::string& name) { dismissed_.erase(name); }
  /// A replica's name is not reused before this call.
  void released(const std::string& name) { releasing_.erase(name); }

  const ScalingConfig& config() const { return config_; }
  const Status& status() const { return status_; }

 private:
  double measure_work(const Replicas& replicas, const Backlog& backlog);
  void note_arrivals(const Replicas& replicas, Time now);
  bool may_drain(const std::string& name, bool is_upstream) const;
  bool has_failed(const std::string& name, Time now) const;
  void remove_failed(Actions& actions, Time now);
  bool is_leaving(const std::string& name, const Replica& replica) const;
  std::optional<std::string> least_busy(const Replicas& replicas) const;

  ScalingConfig config_;
  Hysteresis hysteresis_;
  Status status_;
  /// The size of a replica, as last seen. The tokens are 0 until one has been.
  double workers_each_ = 1;
  double tokens_each_ = 0;
  /// The replicas that were started and have not linked yet, and since when.
  std::map<std::string, Time> starting_;
  /// Those that are draining on this plan's order, and so no longer count.
  std::set<std::string> dismissed_;
  /// Those that anyone has told to drain. Each is released when it has gone, even if its drain failed.
  std::set<std::string> drained_;
  std::set<std::string> releasing_;

  /// A replica that is linked. One that goes too long without a worker has failed, and does not count.
  struct LinkedReplica {
    Time fails_at;
    bool has_had_workers = false;
    bool is_removed = false;
  };
  std::map<std::string, LinkedReplica> linked_;
  Time next_start_;
};

}  // namespace reprise
