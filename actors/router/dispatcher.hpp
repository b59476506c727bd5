#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "actors/router/routing_policy.hpp"
#include "actors/router/worker_view.hpp"
#include "schema/error.hpp"
#include "schema/fair_queue.hpp"
#include "schema/recent_set.hpp"

namespace reprise {

/// A job as a router sees it.
struct Ticket {
  AttemptId id;
  Flow flow;
  Address session;
  std::string model;
  uint32_t tokens = 0;
  std::vector<BlockKey> keys;
  std::vector<Address> avoid;
  Time arrived;
};

struct Assignment {
  Address worker;
  /// Empty for none.
  Address source;
};

/// The end of a job's wait.
struct Verdict {
  AttemptId id;
  Result<Assignment> outcome;
};

/// A router's policy: jobs wait here, in fair order, until the worker that they should go to has room.
/// Events go in, and `decide` says what follows from them.
class Dispatcher {
 public:
  explicit Dispatcher(std::unique_ptr<RoutingPolicy> policy) : policy_(std::move(policy)) {}

  void add_worker(const Address& address, WorkerView view) { workers_.emplace(address, std::move(view)); }
  /// Null if there is no such worker.
  WorkerView* worker(const Address& address);
  /// Forgets a worker, or the jobs of a session.
  void lose(const Address& peer);

  /// Throws an `Error` if the queue is full, if the job was cancelled before it came, or if it is too long.
  void enqueue(Ticket ticket);
  void cancel(const AttemptId& id);

  /// Dispatches what can go now.
  std::vector<Verdict> decide(Time now);
  /// Refuses the jobs that have waited too long, or that no worker could take.
  void expire(Time now);

 private:
  /// Returns the job's cost if it was dispatched.
  std::optional<double> dispatch(const Ticket& ticket, Time now);
  std::vector<Address> eligible_workers(const Ticket& ticket) const;
  /// Why the job can never run on the workers that there are now, if so.
  std::optional<Error> obstacle(const Ticket& ticket, Time now) const;
  void conclude(const Ticket& ticket, Result<Assignment> outcome);
  /// Refuses each waiting job for which `reason` gives an error, and says how many.
  size_t refuse_if(const auto& reason);

  std::unique_ptr<RoutingPolicy> policy_;
  std::map<Address, WorkerView> workers_;
  /// When each model was last seen to have a worker.
  std::map<std::string, Time> last_served_;
  FairQueue<Ticket> queue_;
  size_t queued_tokens_ = 0;
  RecentSet<AttemptId> early_cancels_{limits::remembered_cancels};
  std::vector<Verdict> verdicts_;
};

}  // namespace reprise
