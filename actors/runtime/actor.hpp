#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "actors/runtime/mailbox.hpp"
#include "actors/runtime/member.hpp"
#include "actors/runtime/message.hpp"
#include "schema/time.hpp"

namespace reprise {

class ActorCell;

/// A handle that lets code on any thread run a task in an actor's turn. After the actor has ended, tasks are
/// dropped.
class Door {
 public:
  Door() = default;
  explicit Door(std::shared_ptr<Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}

  void post(Task task) const { mailbox_->post(std::move(task)); }

  /// A callback for any thread, which runs `handler` with its arguments in the actor's turn.
  auto wrap(auto handler) const {
    return [door = *this, handler = std::move(handler)](auto... arguments) {
      door.post([handler, ... values = std::move(arguments)]() mutable { handler(std::move(values)...); });
    };
  }

 private:
  std::shared_ptr<Mailbox> mailbox_;
};

/// The base of every actor. All of an actor's code runs in its own turns, one at a time, so it needs no
/// locks; it must not block. What is protected here may be used from `start` on, and not in a constructor.
///
/// A handler that throws `Error` answers the request that it was handling with it. Any other exception, and
/// an `Error` that answers nothing, ends the actor; a supervised one is restarted.
class Actor {
 public:
  Actor() = default;
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

 protected:
  /// The first turn. Handlers are registered here.
  virtual void start() = 0;
  /// An actor that was passed to `monitor` has ended, or its node is lost.
  virtual void on_down(const Address& /*peer*/) {}
  /// An actor has a role that was passed to `watch`. It is monitored from now on.
  virtual void on_joined(const Member& /*member*/) {}

  /// Handles the messages of the type whose reader `handler` takes.
  template <class Self, class Reader>
  void on(void (Self::*handler)(Reader)) {
    handle(capnp::typeId<typename Reader::Reads>(), bind(handler));
  }

  /// The same, for a type that must come as a request. A plain `send` of that type is logged and dropped.
  template <class Self, class Reader>
  void on_request(void (Self::*handler)(Reader)) {
    handle_request(capnp::typeId<typename Reader::Reads>(), bind(handler));
  }

  /// The message being handled; in a request's callback, the reply. Copy it to answer it later, or to pass it
  /// on.
  const Message& message() const;

  /// Order holds for one sender, receiver and flow; control messages may overtake. A message is dropped if
  /// its receiver is gone, or if it is in the data lane and finds a queue full.
  void send(const Address& receiver, Message outgoing);
  void send(const Address& receiver, Message outgoing, const Flow& flow) {
    outgoing.flow = flow;
    send(receiver, std::move(outgoing));
  }

  /// Sends `request_message`, and calls `done` exactly once: with the reply, which is valid during that call,
  /// or with an error if the receiver refuses, is gone or full, or has not replied within `deadline`.
  template <class Reply>
  void request(const Address& receiver, Message request_message, Duration deadline,
               std::invocable<Result<typename Reply::Reader>> auto done) {
    ask(receiver, std::move(request_message), deadline, capnp::typeId<Reply>(),
        [done = std::move(done)](const Result<Message>& answer) mutable {
          done(answer.transform([](const Message& received) { return received.as<Reply>(); }));
        });
  }

  /// Does nothing if `request_message` was not a request.
  void reply(const Message& request_message, Message answer);
  void reply(Message answer) { reply(message(), std::move(answer)); }

  /// Asks `publisher` for its events of this type. See `Subscribe` in runtime.capnp.
  template <class Event>
  void subscribe(const Address& publisher, bool lossless = false) {
    send(publisher, Message::of<wire::Subscribe>([&](auto out) {
           out.setType(capnp::typeId<Event>());
           out.setLossless(lossless);
         }));
  }

  /// Sets how events of this type queue while this actor lags. Call it before a lossless subscription.
  template <class Event>
  void set_event_policy(Mailbox::EventPolicy policy) {
    set_event_policy(capnp::typeId<Event>(), std::move(policy));
  }

  /// Sends `event` to all that have subscribed to its type.
  void publish(const Message& event);
  /// The snapshot that a new subscriber to events of `type` gets first, if any.
  virtual std::optional<Message> present_state(uint64_t /*type*/) { return std::nullopt; }

  void monitor(const Address& peer);
  /// Calls `on_joined` for each actor that has this role, now or later.
  void watch(std::string_view role);
  /// The actors that have this role now, by name.
  std::vector<Member> members(std::string_view role) const;

  /// For `Message::bulk`. Throws an `Error` if the node's pool is exhausted.
  Bulk allocate_bulk(size_t bytes);
  /// Whether this node can send bulk memory on a device to `peer`, and receive it. Within a node it can.
  bool carries_device_memory(const Address& peer) const;
  /// Registers `memory` as a receive buffer while it is held. A sender on another node tags its bulk memory
  /// with the returned id.
  ReceiveBufferId expect_bulk(const Bulk& memory);

  void after(Duration delay, Task task);
  Door door() const;

  /// The new actor lives on this node, until it quits.
  Address spawn(std::unique_ptr<Actor> actor, Member member = {});
  /// Ends this actor when the present handler returns.
  void quit();
  /// Ends another actor of this node, before its next data message.
  void stop(const Address& actor);

  const Address& self() const;
  /// Empty unless it was spawned as a member.
  const std::string& name() const;
  Time now() const;
  /// Wall-clock time. In a simulation it is virtual too.
  WallTime date() const;
  /// Deterministic for a given seed in a simulation.
  uint64_t random();

 private:
  friend class ActorCell;

  template <class Self, class Reader>
  auto bind(void (Self::*handler)(Reader)) {
    return [self = static_cast<Self*>(this), handler](const Message& received) {
      (self->*handler)(received.as<typename Reader::Reads>());
    };
  }

  void set_event_policy(uint64_t type, Mailbox::EventPolicy policy);
  void handle(uint64_t type, std::function<void(const Message&)> handler);
  void handle_request(uint64_t type, std::function<void(const Message&)> handler);
  void ask(const Address& receiver, Message request_message, Duration deadline, uint64_t reply_type,
           std::move_only_function<void(const Result<Message>&)> done);

  ActorCell* cell_ = nullptr;
};

}  // namespace reprise
