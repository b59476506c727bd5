#pragma once

#include <map>

#include "actors/runtime/actor.hpp"
#include "actors/text/text_model.hpp"
#include "apps/sim/faults/active_faults.hpp"
#include "apps/sim/faults/bugs.hpp"
#include "schema/call.capnp.h"

namespace reprise::sim::faults {

/// The actor that plays a script's conversations and checks every reply. It uses call.capnp directly, since
/// `Caller` would hide a duplicate end.
class Traffic : public Actor {
 public:
  Traffic(std::vector<Conversation> conversations, std::shared_ptr<const TextModel> model,
          const ActiveFaults& active_faults, Bug bug, Journal& journal);

  bool is_over() const { return unfinished_ == 0; }
  Time last_delta() const { return last_delta_; }
  /// Names the calls that are under way.
  std::string open_calls() const;

 private:
  struct ConversationState {
    Conversation turns;
    size_t next = 0;
    /// It stays open after the last turn, since closing it would hide what its calls have leaked.
    Address session;
  };

  struct CallState {
    enum class State { open, cancelled, ended };

    ConversationState* conversation = nullptr;
    const Turn* turn = nullptr;
    std::string name;
    /// When it was made, or last got a delta.
    Time last_activity;
    std::vector<Answer> received;
    uint32_t deltas = 0;
    bool is_reading = false;
    State state = State::open;
  };

  void start() override;
  void on_delta(wire::Delta::Reader reader);
  void on_ended(wire::Ended::Reader ended);

  void schedule_next_turn(ConversationState& conversation);
  void make_call(ConversationState& conversation);
  void start_reading(CallId id);
  void acknowledge(CallId id);
  void cancel(CallId id);
  void end(CallId id, const Result<Usage>& outcome);
  void check_answers(const CallState& tracked, const Usage& usage);
  void check_error(const CallState& tracked, const Error& error);

  std::vector<ConversationState> conversations_;
  size_t unfinished_;
  std::shared_ptr<const TextModel> model_;
  const ActiveFaults& active_faults_;
  Bug bug_;
  Journal& journal_;
  std::map<CallId, CallState> calls_;
  Time last_delta_;
};

}  // namespace reprise::sim::faults
