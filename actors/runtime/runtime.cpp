#include "actors/runtime/runtime.hpp"

#include <utility>

#include "actors/runtime/actor_cell.hpp"
#include "actors/runtime/network.hpp"
#include "schema/limits.hpp"
#include "transport/bulk_pool.hpp"

namespace reprise {

Runtime::Runtime(Scheduler& scheduler, uint64_t seed)
    : scheduler_(scheduler), node_(NodeId{stable_hash("node", seed) | 1}) {}

Runtime::Runtime(Scheduler& scheduler, Transport& transport)
    : scheduler_(scheduler),
      node_(transport.identity().id),
      network_(std::make_unique<Network>(*this, transport)) {
  transport.start(*network_);
}

Runtime::~Runtime() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  for (const auto& [address, local] : actors_) {
    local.mailbox->post([cell = local.cell] { cell->quit(); });
  }
  if (auto* simulation = dynamic_cast<SimulatedScheduler*>(&scheduler_)) {
    lock.unlock();
    simulation->run_until([this] { return actor_count() == 0; }, {});
  } else {
    emptied_.wait(lock, [this] { return alive_ == 0; });
    lock.unlock();
  }
  if (network_) network_->transport().stop();
}

Address Runtime::spawn(std::unique_ptr<Actor> actor, Member member) {
  std::unique_lock lock(mutex_);
  member.address = {node_, ++last_actor_};
  if (closing_) return member.address;

  const uint64_t seed = stable_hash(member.address.actor, std::to_underlying(node_));
  const auto cell = std::make_shared<ActorCell>(*this, std::move(actor), member, seed);
  actors_.emplace(member.address, LocalActor{cell.get(), cell->mailbox()});
  ++alive_;
  lock.unlock();

  if (!member.role.empty()) {
    register_member(member);
    if (network_) network_->announce(member);
  }
  cell->mailbox()->open(scheduler_.launch(cell));
  return member.address;
}

void Runtime::stop(const Address& actor) {
  const std::scoped_lock lock(mutex_);
  const auto found = actors_.find(actor);
  if (found != actors_.end()) found->second.mailbox->post([cell = found->second.cell] { cell->quit(); });
}

void Runtime::remove_actor(const Address& actor) {
  std::unique_lock lock(mutex_);
  const auto local = actors_.extract(actor);
  registry_.remove(actor);
  lock.unlock();

  for (const Address& watcher : local.mapped().watchers) notify_down(actor, watcher);

  lock.lock();
  if (--alive_ == 0) emptied_.notify_all();
}

void Runtime::send(const Address& receiver, Message message) {
  if (is_remote(receiver)) return network_->send(receiver, message);
  std::unique_lock lock(mutex_);
  const auto found = actors_.find(receiver);
  if (found == actors_.end()) return;  // A request is failed by its sender's monitor.
  const std::shared_ptr<Mailbox> mailbox = found->second.mailbox;
  lock.unlock();

  if (mailbox->post(message) == Mailbox::PostResult::full) {
    refuse(message, Error::overloaded("the actor's mailbox is full; try again shortly"));
  }
}

void Runtime::refuse(const Message& message, const Error& error) {
  if (message.request != 0) reply(message, Message::of(error));
}

void Runtime::reply(const Message& request_message, Message answer) {
  // Replies are bounded by requests. As control messages they also stay ahead of their sender's `Down`.
  answer.lane = Lane::control;
  answer.flow = request_message.flow;
  answer.request = 0;
  answer.reply_to = request_message.request;
  send(request_message.sender, std::move(answer));
}

void Runtime::monitor(const Address& target, const Address& watcher) {
  if (is_remote(target)) {
    if (!network_->monitor(target, watcher)) notify_down(target, watcher);
    return;
  }
  std::unique_lock lock(mutex_);
  if (const auto found = actors_.find(target); found != actors_.end()) {
    found->second.watchers.insert(watcher);
    return;
  }
  lock.unlock();
  notify_down(target, watcher);
}

void Runtime::demonitor(const Address& target, const Address& watcher) {
  if (is_remote(target)) return network_->demonitor(target, watcher);
  const std::scoped_lock lock(mutex_);
  if (const auto found = actors_.find(target); found != actors_.end()) found->second.watchers.erase(watcher);
}

void Runtime::watch(std::string_view role, const Address& watcher) {
  std::unique_lock lock(mutex_);
  registry_.watch(role, watcher);
  const std::vector<Member> present = registry_.members(role);
  lock.unlock();
  for (const Member& member : present) send(watcher, joined_message(member));
}

std::vector<Member> Runtime::members(std::string_view role) const {
  const std::scoped_lock lock(mutex_);
  return registry_.members(role);
}

size_t Runtime::actor_count() const {
  const std::scoped_lock lock(mutex_);
  return alive_;
}

Bulk Runtime::allocate_bulk(size_t bytes) {
  if (network_) return network_->transport().allocate(bytes);
  // The heap would map and unmap each of these, which costs more than filling it.
  std::call_once(bulk_pool_made_,
                 [this] { bulk_pool_ = std::make_shared<BulkPool>(limits::bulk_pool_bytes); });
  if (Bulk bulk = bulk_pool_->try_allocate(bytes)) return bulk;
  throw Error::overloaded("the pool of bulk memory is full; try again");
}

bool Runtime::carries_device_memory(const Address& peer) const {
  return !is_remote(peer) || network_->transport().carries_device_memory(peer.node);
}

ReceiveBufferId Runtime::expect_bulk(const Bulk& memory) {
  return network_ ? network_->transport().expect_bulk(memory) : ReceiveBufferId{};
}

void Runtime::register_member(const Member& member) {
  std::unique_lock lock(mutex_);
  const std::vector<Address> watchers = registry_.add(member);
  lock.unlock();
  for (const Address& watcher : watchers) send(watcher, joined_message(member));
}

void Runtime::unregister_member(const Address& member) {
  const std::scoped_lock lock(mutex_);
  registry_.remove(member);
}

void Runtime::forget_node(NodeId node) {
  const std::scoped_lock lock(mutex_);
  registry_.remove_node(node);
  for (auto& [address, local] : actors_) local.watchers.erase({node, 0});
}

void Runtime::notify_down(const Address& target, const Address& watcher) {
  Message down = Message::of<wire::Down>();
  down.sender = target;
  send(watcher, std::move(down));
}

}  // namespace reprise
