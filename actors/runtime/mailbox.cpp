#include "actors/runtime/mailbox.hpp"

#include <utility>

namespace reprise {
namespace {

size_t memory_bytes_of(const Message& message) {
  return sizeof(Mailbox::Entry) + message.bytes().size();
}

}  // namespace

void Mailbox::open(std::unique_ptr<Waker> waker) {
  waker_ = std::move(waker);
  waker_->wake();
}

Mailbox::PostResult Mailbox::post(Message& message) {
  const Lane lane = message.lane;
  const Flow flow = message.flow;
  const size_t bytes = message.bytes().size() + (lane == Lane::data ? message.bulk.size() : 0);
  std::unique_lock lock(mutex_);
  if (closed_) return PostResult::closed;
  if (!queue_.has_room(lane, flow, bytes)) return PostResult::full;
  const auto policy = lane == Lane::control ? policies_.find(message.type()) : policies_.end();
  if (policy == policies_.end()) {
    queue_.push(lane, flow, bytes, std::move(message));
  } else if (push_event(policy->second, message) == PostResult::full) {
    return PostResult::full;
  }
  wake_if_asleep(lock);
  return PostResult::accepted;
}

void Mailbox::set_policy(uint64_t type, EventPolicy policy) {
  const std::scoped_lock lock(mutex_);
  policies_[type] = std::move(policy);
}

Mailbox::PostResult Mailbox::push_event(const EventPolicy& policy, Message& event) {
  if (policy.may_be_dropped) {
    if (droppable_bytes_ >= limits::queued_event_bytes) return PostResult::full;
    droppable_bytes_ += memory_bytes_of(event);
  }
  const std::pair key(event.type(), event.sender);
  // The new one goes to the back, so that it overtakes nothing that its sender has sent meanwhile.
  if (const auto earlier = replaceable_.extract(key)) queue_.erase_control(earlier.mapped());
  const bool is_replaceable = policy.is_superseded_by_next && policy.is_superseded_by_next(event);
  queue_.push(Lane::control, {}, 0, std::move(event));
  if (is_replaceable) replaceable_[key] = queue_.last_control();
  return PostResult::accepted;
}

void Mailbox::note_taken(const Message& event) {
  const auto policy = event.lane == Lane::control ? policies_.find(event.type()) : policies_.end();
  if (policy == policies_.end()) return;
  if (policy->second.may_be_dropped) droppable_bytes_ -= std::min(droppable_bytes_, memory_bytes_of(event));
  // A sender has at most one replaceable event queued, and it is that sender's last.
  if (policy->second.is_superseded_by_next && policy->second.is_superseded_by_next(event))
    replaceable_.erase({event.type(), event.sender});
}

void Mailbox::post(Task task) {
  std::unique_lock lock(mutex_);
  if (closed_) return;
  queue_.push(Lane::control, {}, 0, std::move(task));
  wake_if_asleep(lock);
}

std::optional<Mailbox::Entry> Mailbox::take() {
  const std::scoped_lock lock(mutex_);
  std::optional<Entry> entry = queue_.pop();
  if (const Message* message = entry ? std::get_if<Message>(&*entry) : nullptr) note_taken(*message);
  asleep_ = !entry;
  return entry;
}

void Mailbox::close() {
  LaneQueue<Entry> dropped;  // Destroyed outside the lock: a task's captures may post when they go.
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  replaceable_.clear();
  std::swap(dropped, queue_);
}

void Mailbox::wake_if_asleep(std::unique_lock<std::mutex>& lock) {
  if (!std::exchange(asleep_, false)) return;
  lock.unlock();
  waker_->wake();
}

}  // namespace reprise
