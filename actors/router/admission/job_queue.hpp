#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/router/routed_job.hpp"
#include "actors/tuning.hpp"
#include "schema/util/fair_queue.hpp"

namespace reprise {

/// A job that waits, and what has been learnt of it.
struct QueuedJob {
  RoutedJob ticket;
  /// Its tokens that were cached nowhere when it was last looked at, and that no other job was computing.
  uint32_t new_tokens = 0;
  double flow_service_s = 0;
  /// Since when it has had no room while its flow was in credit, and others went past.
  std::optional<Time> overtaken_since;
  /// The last of the dispatcher's rounds in which it could not go, and how many jobs had gone by then.
  uint64_t passed_round = 0;
  std::optional<uint64_t> dispatches_seen;
  /// The working set has no room for its session. It is held back until there is, or a worker would be idle,
  /// or it has waited long enough; unless there is room, it then goes as a guest, whose blocks are the first
  /// to go.
  bool is_held = false;
  bool is_guest = false;
};

/// The jobs that wait in a router, the order in which to try them, and whom to turn away when there are too
/// many.
class JobQueue {
 public:
  struct Turn {
    QueuedJob* waiter = nullptr;
    bool in_credit = false;
    /// It is its flow's only job here, and has waited so long that the flow's debt is overlooked. Its blocks
    /// would be evicted meanwhile, and computing them again would only deepen the debt.
    bool is_overdue = false;
  };

  bool empty() const { return waiters_.empty(); }
  size_t size() const { return waiters_.size(); }
  size_t size(const Flow& flow) const { return held_.size(flow) + queue_.size(flow); }
  size_t size_of_tenant(const Flow& flow) const {
    return held_.size_of_tenant(flow) + queue_.size_of_tenant(flow);
  }
  QueuedJob* find(const AttemptId& id);
  std::vector<QueuedJob*> all();

  /// One that `is_held` takes no turns until it is released.
  void add(QueuedJob waiter);
  RoutedJob remove(QueuedJob& waiter);
  std::vector<QueuedJob*> held() const;
  void release(QueuedJob& waiter);

  /// Fair shares are in seconds of a device.
  void charge(const Flow& flow, double seconds) { queue_.charge(flow, seconds); }

  /// The first few of each flow that have not been passed over in `round`. Those in credit come first:
  /// people, then those that are overdue, then warm prompts, then the programs that have been served least.
  /// The rest are in fair order.
  std::vector<Turn> turns(uint64_t round, Time now) const;

  /// A job to refuse, and why, while the room is over a limit. `allowance` is one more, on this flow's
  /// tenant.
  std::optional<std::pair<QueuedJob*, Error>> surplus(const Flow& flow,
                                                      std::optional<size_t> allowance) const;

 private:
  /// A flow of the tenant that has most waiting for its weight, in jobs or in tokens.
  Flow heaviest_tenant(bool by_tokens) const;

  std::map<AttemptId, QueuedJob> waiters_;
  FairQueue<QueuedJob*> queue_{Seconds(tuning::fair_quantum).count()};
  FairQueue<QueuedJob*> held_;
  size_t tokens_ = 0;
};

}  // namespace reprise
