#pragma once

#include <functional>
#include <vector>

#include "actors/runtime/runtime.hpp"
#include "schema/job_wire.hpp"

namespace reprise {

/// An actor that a test scripts. It records the messages that it receives.
class ScriptedActor : public Actor {
 public:
  struct Record {
    /// The `tokens` of each `Credit`, which serves as a control message with a number in it.
    std::vector<uint32_t> numbers;
    std::vector<Message> messages;
    std::vector<Address> downs;
    std::vector<Member> joined;
  };

  /// Starts one that runs `script` in its first turn.
  static Address start_on(Runtime& runtime, Record& record, std::function<void(ScriptedActor&)> script = {},
                          Member member = {}) {
    return runtime.spawn(std::make_unique<ScriptedActor>(record, std::move(script)), std::move(member));
  }

  static Message number(uint32_t value, Lane lane = Lane::data, uint64_t flow = 0) {
    Message message = Message::of<wire::Credit>([&](auto out) { out.setTokens(value); });
    message.lane = lane;
    message.flow.id = flow;
    return message;
  }

  ScriptedActor(Record& record, std::function<void(ScriptedActor&)> script)
      : record_(record), script_(std::move(script)) {}

  using Actor::after, Actor::door, Actor::members, Actor::message, Actor::monitor, Actor::now, Actor::publish,
      Actor::quit, Actor::reply, Actor::request, Actor::self, Actor::send, Actor::subscribe, Actor::watch;

  /// Called for each number, after it is recorded.
  std::function<void(uint32_t)> on_number;

 private:
  void start() override {
    on(&ScriptedActor::on_credit);
    if (script_) script_(*this);
  }

  void on_credit(wire::Credit::Reader credit) {
    record_.numbers.push_back(credit.getTokens());
    record_.messages.push_back(message());
    if (on_number) on_number(credit.getTokens());
  }

  void on_down(const Address& peer) override { record_.downs.push_back(peer); }
  void on_joined(const Member& member) override { record_.joined.push_back(member); }

  Record& record_;
  std::function<void(ScriptedActor&)> script_;
};

}  // namespace reprise
