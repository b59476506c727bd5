#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/router/routed_job.hpp"
#include "actors/tuning.hpp"
#include "schema/util/fair_queue.hpp"

namespace reprise {

/// A waiting job, and its scheduling state.
struct QueuedJob {
  RoutedJob job;
  /// Its tokens that, when it was last routed, were cached nowhere and that no other job was computing.
  uint32_t new_tokens = 0;
  double flow_service_s = 0;
  /// Since when other jobs have overtaken it, while it had no room and its flow was in credit.
  std::optional<Time> overtaken_since;
  /// The last dispatch round in which it was skipped, and the dispatcher's count of dispatches at that time.
  uint64_t skipped_round = 0;
  std::optional<uint64_t> dispatches_at_last_skip;
  /// The working set has no room for its session. It is held until there is room, or a worker would be idle,
  /// or the hold times out. Without room it then runs with no retention, so its blocks are evicted first.
  bool is_held = false;
  bool skips_retention = false;
};

/// The router's waiting queue. It orders jobs fairly, and picks which to reject when there are too many.
class JobQueue {
 public:
  struct ReadyJob {
    QueuedJob* queued = nullptr;
    bool within_fair_share = false;
    /// It is its flow's only waiting job, and has waited so long that the flow's debt is ignored. Otherwise
    /// its blocks would be evicted, and recomputing them would only deepen the debt.
    bool is_overdue = false;
  };

  bool empty() const { return jobs_.empty(); }
  size_t size() const { return jobs_.size(); }
  size_t size(const Flow& flow) const { return held_.size(flow) + queue_.size(flow); }
  size_t size_of_tenant(const Flow& flow) const {
    return held_.size_of_tenant(flow) + queue_.size_of_tenant(flow);
  }
  QueuedJob* find(const AttemptId& id);
  std::vector<QueuedJob*> all();

  /// One that `is_held` takes no turns until it is released.
  void add(QueuedJob queued);
  RoutedJob remove(QueuedJob& queued);
  std::vector<QueuedJob*> held() const;
  void release(QueuedJob& queued);

  /// Fair shares are in seconds of a device.
  void charge(const Flow& flow, double seconds) { queue_.charge(flow, seconds); }

  /// The first few jobs of each flow that have not been skipped in `round`. Flows in credit come first:
  /// interactive requests, then overdue jobs, then cached prompts, then the flows that have been served
  /// least. The rest are in fair order.
  std::vector<ReadyJob> ready_jobs(uint64_t round, Time now) const;

  /// A job to reject, and why, while the queue is over a limit. `tenant_limit` is an extra limit on this
  /// flow's tenant.
  std::optional<std::pair<QueuedJob*, Error>> job_to_shed(const Flow& flow,
                                                          std::optional<size_t> tenant_limit) const;

 private:
  /// A flow of the tenant that has most waiting for its weight, in jobs or in tokens.
  Flow heaviest_tenant(bool by_tokens) const;

  std::map<AttemptId, QueuedJob> jobs_;
  FairQueue<QueuedJob*> queue_{Seconds(tuning::fair_quantum).count()};
  FairQueue<QueuedJob*> held_;
  size_t tokens_ = 0;
};

}  // namespace reprise
