#include "actors/runtime/actor_cell.hpp"

#include <fmt/format.h>
#include <kj/exception.h>

#include "actors/runtime/runtime.hpp"
#include "actors/runtime/tuning.hpp"
#include "schema/log.hpp"

namespace reprise {

ActorCell::ActorCell(Runtime& runtime, std::unique_ptr<Actor> actor, Member member, uint64_t seed)
    : runtime_(runtime), actor_(std::move(actor)), member_(std::move(member)), seed_(seed) {
  actor_->cell_ = this;
  mailbox_->post([this] { actor_->start(); });
}

Runnable::Next ActorCell::run_turn() {
  if (!actor_) return Next::end;
  try {
    const bool more = work();
    if (!quitting_) {
      if (const auto due = timers_.earlier_alarm()) mailbox_->set_alarm(*due);
      return more ? Next::again : Next::sleep;
    }
  } catch (...) {
    log::error("{} failed: {}", member_.name.empty() ? "an actor" : member_.name,
               describe_current_exception());
  }
  end();
  return Next::end;
}

bool ActorCell::work() {
  if (!timers_.empty()) {
    // Timers set by these tasks wait for the next turn, even if the clock has not moved.
    const Time now = runtime_.scheduler().now();
    for (size_t fired = 0; fired < tuning::messages_per_turn && !quitting_; ++fired) {
      std::optional<Task> task = timers_.take_due(now);
      if (!task) break;
      (*task)();
    }
  }
  for (size_t handled = 0; handled < tuning::messages_per_turn && !quitting_; ++handled) {
    std::optional<Mailbox::Entry> entry = mailbox_->take();
    if (!entry) return false;
    if (const auto* message = std::get_if<Message>(&*entry)) {
      receive(*message);
    } else {
      std::get<Task> (*entry)();
    }
  }
  return true;
}

void ActorCell::receive(const Message& message) {
  current_ = &message;
  try {
    route(message);
  } catch (const kj::Exception&) {
    // Its pointers were checked when it arrived, but only its handler knows what they should point to.
    const Error error =
        Error::invalid(fmt::format("a message of type {:#x} does not match its schema", message.type()));
    log::warn("{}: {}", member_.name, error.what());
    reply(message, Message::of(error));
  }
  current_ = nullptr;
}

void ActorCell::route(const Message& message) {
  if (message.reply_to != 0) {
    answer(message.reply_to, message);
  } else if (message.is<wire::Down>()) {
    on_peer_down(message.sender);
  } else if (message.is<wire::Joined>()) {
    monitor(message.sender);
    actor_->on_joined(parse_joined(message));
  } else if (message.is<wire::Subscribe>()) {
    add_subscriber(message.sender, message.as<wire::Subscribe>());
  } else {
    dispatch(message);
  }
}

void ActorCell::dispatch(const Message& message) {
  const auto handler = handlers_.find(message.type());
  if (handler == handlers_.end()) {
    const auto description =
        fmt::format("the actor has no handler for messages of type {:#x}", message.type());
    log::debug("{}: {}", member_.name, description);
    return reply(message, Message::of(Error::invalid(description)));
  }
  try {
    handler->second(message);
  } catch (const Error& error) {
    if (message.request == 0) throw;
    reply(message, Message::of(error));
  }
}

const Message& ActorCell::current_message() const {
  if (current_ == nullptr)
    throw std::logic_error("no message is being handled; to reply later, keep a copy of it");
  return *current_;
}

void ActorCell::send(const Address& receiver, Message message) {
  message.sender = member_.address;
  runtime_.send(receiver, std::move(message));
}

void ActorCell::ask(const Address& receiver, Message request_message, Duration deadline, uint64_t reply_type,
                    ReplyHandler done) {
  const uint64_t number = ++last_request_;
  const Timers::Id timer = after(deadline, [this, number, deadline] {
    const auto description = fmt::format("no reply within {:g} s", Seconds(deadline).count());
    answer(number, std::unexpected(Error(ErrorKind::timeout, description)));
  });
  requests_.emplace(number, Request{receiver, reply_type, timer, std::move(done)});
  track(receiver);
  request_message.request = number;
  request_message.reply_to = 0;
  send(receiver, std::move(request_message));
}

void ActorCell::reply(const Message& request_message, Message answer) {
  if (request_message.request == 0) return;
  answer.sender = member_.address;
  runtime_.reply(request_message, std::move(answer));
}

void ActorCell::answer(uint64_t request, const Result<Message>& outcome) {
  auto node = requests_.extract(request);
  if (!node) return;  // Its deadline has passed.
  Request& waiting = node.mapped();
  timers_.cancel(waiting.deadline);
  if (!outcome || outcome->type() == waiting.reply_type) {
    waiting.done(outcome);
  } else if (outcome->is<wire::Error>()) {
    waiting.done(std::unexpected(wire::read(outcome->as<wire::Error>())));
  } else {
    waiting.done(std::unexpected(Error(Remedy::report_bug, "the reply has an unexpected type")));
  }
}

void ActorCell::add_subscriber(const Address& subscriber, wire::Subscribe::Reader subscription) {
  const Lane lane = subscription.getLossless() ? Lane::control : Lane::data;
  // Before the subscriber is listed, since making the state may publish what was pending.
  std::optional<Message> state = actor_->present_state(subscription.getType());
  subscribers_[subscription.getType()][subscriber] = lane;
  track(subscriber);
  if (state) {
    state->lane = lane;
    send(subscriber, *std::move(state));
  }
}

void ActorCell::publish(const Message& event) {
  for (const auto& [subscriber, lane] : subscribers_[event.type()]) {
    Message copy = event;
    copy.lane = lane;
    send(subscriber, std::move(copy));
  }
}

void ActorCell::monitor(const Address& peer) {
  track(peer) = true;
}

bool& ActorCell::track(const Address& peer) {
  const auto [entry, is_new] = tracked_.try_emplace(peer, false);
  if (is_new) runtime_.monitor(peer, member_.address);
  return entry->second;
}

void ActorCell::on_peer_down(const Address& peer) {
  const auto tracked = tracked_.extract(peer);
  if (!tracked) return;
  for (auto& [type, subscribers] : subscribers_) subscribers.erase(peer);

  std::vector<uint64_t> unanswered;
  for (const auto& [number, request] : requests_) {
    if (request.receiver == peer) unanswered.push_back(number);
  }
  for (const uint64_t number : unanswered) {
    answer(number,
           std::unexpected(Error::unavailable("the actor that was asked has ended or cannot be reached")));
  }
  if (tracked.mapped()) actor_->on_down(peer);
}

Timers::Id ActorCell::after(Duration delay, Task task) {
  const Time now = runtime_.scheduler().now();
  return timers_.set(now + std::min(delay, Time::max() - now), std::move(task));
}

void ActorCell::end() {
  mailbox_->close();
  requests_.clear();
  timers_ = {};
  handlers_.clear();
  actor_.reset();
  for (const auto& [peer, wanted] : tracked_) runtime_.demonitor(peer, member_.address);
  runtime_.remove_actor(member_.address);
}

}  // namespace reprise
