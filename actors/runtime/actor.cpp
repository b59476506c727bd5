#include "actors/runtime/actor.hpp"

#include "actors/runtime/actor_cell.hpp"
#include "actors/runtime/runtime.hpp"
#include "schema/log.hpp"

namespace reprise {

const Message& Actor::message() const {
  return cell_->current_message();
}

void Actor::send(const Address& receiver, Message outgoing) {
  // A message that is passed on must not carry its first sender's numbers.
  outgoing.request = outgoing.reply_to = 0;
  cell_->send(receiver, std::move(outgoing));
}

void Actor::reply(const Message& request_message, Message answer) {
  cell_->reply(request_message, std::move(answer));
}

void Actor::publish(const Message& event) {
  cell_->publish(event);
}

void Actor::set_event_policy(uint64_t type, Mailbox::EventPolicy policy) {
  cell_->mailbox()->set_policy(type, std::move(policy));
}

void Actor::monitor(const Address& peer) {
  cell_->monitor(peer);
}

void Actor::watch(std::string_view role) {
  cell_->runtime().watch(role, self());
}

std::vector<Member> Actor::members(std::string_view role) const {
  return cell_->runtime().members(role);
}

Bulk Actor::allocate_bulk(size_t bytes) {
  return cell_->runtime().allocate_bulk(bytes);
}

bool Actor::carries_device_memory(const Address& peer) const {
  return cell_->runtime().carries_device_memory(peer);
}

ReceiveBufferId Actor::expect_bulk(const Bulk& memory) {
  return cell_->runtime().expect_bulk(memory);
}

void Actor::after(Duration delay, Task task) {
  cell_->after(delay, std::move(task));
}

Door Actor::door() const {
  return Door(cell_->mailbox());
}

Address Actor::spawn(std::unique_ptr<Actor> actor, Member member) {
  return cell_->runtime().spawn(std::move(actor), std::move(member));
}

void Actor::quit() {
  cell_->quit();
}

void Actor::stop(const Address& actor) {
  cell_->runtime().stop(actor);
}

const Address& Actor::self() const {
  return cell_->member().address;
}

const std::string& Actor::name() const {
  return cell_->member().name;
}

Time Actor::now() const {
  return cell_->runtime().scheduler().now();
}

WallTime Actor::date() const {
  return cell_->runtime().scheduler().date();
}

uint64_t Actor::random() {
  return cell_->random();
}

void Actor::handle(uint64_t type, std::function<void(const Message&)> handler) {
  cell_->handle(type, std::move(handler));
}

void Actor::handle_request(uint64_t type, std::function<void(const Message&)> handler) {
  handle(type, [this, handler = std::move(handler)](const Message& received) {
    if (received.request != 0) return handler(received);
    log::warn("{} dropped a message of type {:#x}, which must be sent as a request", name(), received.type());
  });
}

void Actor::ask(const Address& receiver, Message request_message, Duration deadline, uint64_t reply_type,
                std::move_only_function<void(const Result<Message>&)> done) {
  cell_->ask(receiver, std::move(request_message), deadline, reply_type, std::move(done));
}

}  // namespace reprise
