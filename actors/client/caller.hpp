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

/// Hears of one call, in its caller's turns.
struct CallObserver {
  std::function<void(const Delta&)> on_delta;
  /// Called exactly once, unless the call is abandoned.
  std::function<void(const Result<Usage>&)> on_end;
};

/// The base of actors that make calls on sessions: their side of call.capnp. Publishes `CallEvent`.
class Caller : public Actor {
 protected:
  /// An override calls these too.
  void start() override;
  void on_down(const Address& peer) override;

  /// `model` only labels the call's event.
  CallId submit(const Address& session, std::string model, const Call& call, CallObserver observer);
  /// The reader has taken one more delta. A call pauses when too many are unread.
  void mark_consumed(CallId id);
  /// Stops a call. Its observer hears no more.
  void abandon(CallId id);
  void close_session(const Address& session);

  /// Each `CallEvent`, just before it is published.
  virtual void on_call_event(wire::CallEvent::Reader /*event*/) {}
  /// What a call had taken by the time that it failed or was abandoned. It may come before or after its
  /// event.
  virtual void on_spent(CallId /*id*/, const Usage& /*usage*/) {}
  size_t open_calls() const { return calls_.size(); }

 private:
  struct Pending {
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
  /// With no outcome, the call was abandoned.
  void announce(CallId id, const Pending& call, const Result<Usage>* outcome);

  std::map<CallId, Pending> calls_;
  RelatedSessions kinship_;
};

}  // namespace reprise
