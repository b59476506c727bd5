#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "actors/client/related_sessions.hpp"
#include "actors/runtime/actor.hpp"
#include "schema/call.capnp.h"
#include "schema/call.hpp"

namespace reprise {

/// The callbacks for one call. They run on the calling actor.
struct CallObserver {
  std::function<void(const Delta&)> on_delta;
  /// Called exactly once, unless the call is abandoned.
  std::function<void(const Result<Usage>&)> on_end;
};

/// The base class of actors that submit calls to sessions. It implements the caller's side of call.capnp, and
/// publishes a `CallEvent` for each call.
class Caller : public Actor {
 protected:
  /// An override of either must call the base version.
  void start() override;
  void on_down(const Address& peer) override;

  /// `model` only labels the call's event.
  CallId submit(const Address& session, std::string model, const Call& call, CallObserver observer);
  /// Acknowledges one delta, for backpressure: a call pauses when too many are unacknowledged.
  void mark_consumed(CallId id);
  /// Cancels a call. Its observer is not called again.
  void abandon(CallId id);
  void close_session(const Address& session);

  /// Called with each `CallEvent` just before it is published.
  virtual void on_call_event(wire::CallEvent::Reader /*event*/) {}
  /// Called with the usage of a call that failed or was abandoned, either before or after its `CallEvent`.
  virtual void on_spent(CallId /*id*/, const Usage& /*usage*/) {}
  size_t open_calls() const { return calls_.size(); }

 private:
  struct PendingCall {
    Address session;
    std::string model;
    CallObserver observer;
    Time submitted;
    std::optional<Time> first_delta;
    uint32_t consumed = 0;
  };

  void on_delta(wire::Delta::Reader delta);
  void on_ended(wire::Ended::Reader ended);
  void on_spent_message(wire::Spent::Reader spent);
  void end(CallId id, const Result<Usage>& outcome);
  /// `outcome` is null if the call was abandoned.
  void publish_call_event(CallId id, const PendingCall& call, const Result<Usage>* outcome);

  std::map<CallId, PendingCall> calls_;
  RelatedSessions related_sessions_;
};

}  // namespace reprise
