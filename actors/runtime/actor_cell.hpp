#pragma once

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "actors/runtime/actor.hpp"
#include "actors/runtime/timers.hpp"

namespace reprise {

class Runtime;

/// The runtime's state for one actor: its mailbox, handlers, timers and pending requests. It runs the actor's
/// turns, and is used only inside them.
class ActorCell : public Runnable {
 public:
  using Handler = std::function<void(const Message&)>;
  using ReplyHandler = std::move_only_function<void(const Result<Message>&)>;

  ActorCell(Runtime& runtime, std::unique_ptr<Actor> actor, Member member, uint64_t seed);

  Next run_turn() override;

  Runtime& runtime() { return runtime_; }
  const Member& member() const { return member_; }
  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }
  const Message& current_message() const;

  // These implement the functions of `Actor`.
  void handle(uint64_t type, Handler handler) { handlers_[type] = std::move(handler); }
  void send(const Address& receiver, Message message);
  void ask(const Address& receiver, Message request_message, Duration deadline, uint64_t reply_type,
           ReplyHandler done);
  void reply(const Message& request_message, Message answer);
  void publish(const Message& event);
  void monitor(const Address& peer);
  Timers::Id after(Duration delay, Task task);
  void quit() { quitting_ = true; }
  uint64_t random() { return stable_hash(draws_++, seed_); }

 private:
  struct Request {
    Address receiver;
    uint64_t reply_type = 0;
    Timers::Id deadline;
    ReplyHandler done;
  };

  /// Says whether there may be more to do.
  bool work();
  void receive(const Message& message);
  void route(const Message& message);
  void dispatch(const Message& message);
  void answer(uint64_t request, const Result<Message>& outcome);
  void add_subscriber(const Address& subscriber, wire::Subscribe::Reader subscription);
  void on_peer_down(const Address& peer);
  bool& track(const Address& peer);
  void end();

  Runtime& runtime_;
  std::unique_ptr<Actor> actor_;
  Member member_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  uint64_t seed_;
  uint64_t draws_ = 0;

  std::unordered_map<uint64_t, Handler> handlers_;
  const Message* current_ = nullptr;
  Timers timers_;
  std::map<uint64_t, Request> requests_;
  uint64_t last_request_ = 0;
  /// The peers that this cell monitors, and whether the actor itself asked for that.
  std::map<Address, bool> tracked_;
  /// For each type of event, each subscriber's lane.
  std::map<uint64_t, std::map<Address, Lane>> subscribers_;
  bool quitting_ = false;
};

}  // namespace reprise
