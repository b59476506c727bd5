#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>

#include "actors/runtime/message.hpp"
#include "actors/runtime/scheduler.hpp"
#include "schema/util/lane_queue.hpp"

namespace reprise {

/// Code to run in an actor's turn, on behalf of something that is not an actor.
using Task = std::move_only_function<void()>;

/// An actor's bounded, fair mailbox. Any thread may post; the actor alone takes.
class Mailbox {
 public:
  using Entry = std::variant<Message, Task>;
  enum class PostResult { accepted, full, closed };

  /// How events of one type queue in the control lane, which has no backpressure on publishers.
  struct EventPolicy {
    /// If this returns true for a queued event, the sender's next event replaces it.
    std::function<bool(const Message&)> is_superseded_by_next;
    /// Events are dropped past `limits::queued_event_bytes`. The subscriber must notice the gap.
    bool may_be_dropped = false;
  };

  void set_policy(uint64_t type, EventPolicy policy);

  /// The actor is not woken before this call.
  void open(std::unique_ptr<Waker> waker);

  /// Moves from `message` only if it is accepted.
  PostResult post(Message& message);
  void post(Task task);
  void set_alarm(Time due) { waker_->wake_at(due); }

  /// The next entry. After it returns nothing, the next post wakes the actor.
  std::optional<Entry> take();
  /// Drops what is queued, and rejects all later posts.
  void close();

 private:
  PostResult push_event(const EventPolicy& policy, Message& event);
  void note_taken(const Message& event);
  void wake_if_asleep(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  LaneQueue<Entry> queue_;
  std::map<uint64_t, EventPolicy> policies_;
  /// The waiting events that a later one would replace, by type and sender.
  std::map<std::pair<uint64_t, Address>, LaneQueue<Entry>::ControlPlace> replaceable_;
  size_t droppable_bytes_ = 0;
  std::unique_ptr<Waker> waker_;
  bool asleep_ = false;
  bool closed_ = false;
};

}  // namespace reprise
