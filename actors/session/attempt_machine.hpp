#pragma once

#include <map>
#include <memory>

#include "actors/session/backends/backend.hpp"
#include "actors/session/explain/previous_call.hpp"
#include "actors/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {

/// The state machine that takes a session's calls from submission to their end, on any kind of worker.
///
///     unsent -> queued at a router -> running on a worker -> ended
///
/// A failure in any state starts a new attempt, if the call's `Backend` allows one. Messages about older
/// attempts are stale: they are dropped, and their jobs cancelled.
class AttemptMachine {
 public:
  /// The interface through which the machine acts. No method calls back into the machine before it returns.
  class Effects {
   public:
    virtual ~Effects() = default;

    virtual std::optional<Address> find_router() const = 0;
    virtual std::vector<Address> live_workers() const = 0;
    /// Whether the actor is on this node, where no message is lost.
    virtual bool is_local(const Address& peer) const = 0;
    /// `on_down` is to be called when this actor ends.
    virtual void watch_peer(const Address& peer) = 0;
    /// `route` is to be called after `delay`, with the same `since`.
    virtual void route_later(const AttemptId& id, Time since, Duration delay) = 0;

    /// `on_routed` is to be called with the router's answer.
    virtual void send_job(const Address& router, const JobRequest& request) = 0;
    virtual void send_credit(const Address& worker, const AttemptId& id, uint32_t credit,
                             const Flow& flow) = 0;
    virtual void send_cancel(const Address& holder, const AttemptId& id) = 0;
    /// `on_related_previous_call` is to be called with the related session's last call.
    virtual void request_previous_call(const Address& related, CallId id, const Flow& flow) = 0;

    virtual void send_delta(const Address& caller, CallId id, const Delta& delta, const Flow& flow) = 0;
    virtual void send_partial_usage(const Address& caller, CallId id, const Usage& usage) = 0;
    virtual void send_end(const Address& caller, CallId id, const Result<Usage>& outcome,
                          const Flow& flow) = 0;
  };

  struct Submission {
    std::unique_ptr<Backend> backend;
    Address caller;
    Flow flow;
    /// The session to compare a first call with. It may be empty.
    Address related;
  };

  AttemptMachine(Effects& effects, PreviousCall& previous_call)
      : effects_(effects), previous_call_(previous_call) {}

  static Error no_router() { return {ErrorKind::no_router, "the cluster has no router"}; }
  /// Whether a call with this id is open, or was abandoned before it arrived.
  bool knows(CallId id) const { return calls_.contains(id) || abandoned_.contains(id); }

  // From the caller.
  void submit(CallId id, Submission submission, Time now);
  void on_consumed(CallId id, uint32_t deltas);
  void abandon(CallId id, Time now);

  /// Sends an attempt to the router. `since` is when it began to look for one.
  void route(const AttemptId& id, Time since, Time now);
  void on_routed(const AttemptId& id, const Result<Address>& worker, Time now);
  void on_output(const Address& worker, WorkerOutput output, Time now);
  void on_rejected(const AttemptFailure& rejection, Time now);
  void on_related_previous_call(CallId id, const std::optional<ReusablePrefix>& related, Time now);
  void on_down(const Address& peer, Time now);

 private:
  /// The latest attempt at one choice.
  struct Attempt {
    enum class State : uint8_t { unsent, queued, running, ended };

    AttemptId id;
    State state = State::unsent;
    /// The router while it is queued, and the worker while it runs.
    Address holder;
    /// The position up to which the worker may send.
    uint32_t credit = 0;
  };

  struct OpenCall : Submission {
    std::vector<Attempt> attempts;
    uint32_t sent_deltas = 0;
    uint32_t consumed_deltas = 0;
  };

  /// Null if the attempt is stale or has ended.
  Attempt* find_live(const AttemptId& id);
  void run_on(Attempt& attempt, const Address& worker);
  void top_up_credit(const OpenCall& call, Attempt& attempt);
  /// Ends an attempt, and tells the router or the worker that has it.
  void cancel(Attempt& attempt);
  /// Ends an attempt that needs no `Cancel`.
  void note_ended_by_worker(Attempt& attempt);
  void fail(Attempt& attempt, Error cause, Time now);
  void retry(Attempt& attempt, const AttemptFailure& failure, Time now);
  void finish(CallId id, Time now);
  void end(CallId id, const Result<Usage>& outcome, Time now);
  void report_partial_usage(CallId id, Time now);
  void drop(CallId id);

  Effects& effects_;
  PreviousCall& previous_call_;
  std::map<CallId, OpenCall> calls_;
  RecentSet<CallId> abandoned_{tuning::remembered_cancels};
  /// The router's answer may come after the worker has ended one of these.
  RecentSet<AttemptId> ended_by_workers_{limits::fruitless_attempts};
};

}  // namespace reprise
