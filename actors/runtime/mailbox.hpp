#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "actors/runtime/message.hpp"
#include "actors/runtime/scheduler.hpp"
#include "schema/lane_queue.hpp"

namespace reprise {

/// Code to run in an actor's turn, on behalf of something that is not an actor.
using Task = std::move_only_function<void()>;

/// An actor's bounded, fair mailbox. Any thread may post; the actor alone takes.
class Mailbox {
 public:
  using Letter = std::variant<Message, Task>;
  enum class Receipt { accepted, full, closed };

  /// Nothing is woken before this.
  void open(std::unique_ptr<Waker> waker);

  /// Moves from `message` only if it is accepted.
  Receipt post(Message& message);
  void post(Task task);
  void set_alarm(Time due) { waker_->wake_at(due); }

  /// The next letter. After an answer of nothing, the next post wakes the actor.
  std::optional<Letter> take();
  /// Drops what is waiting, and refuses all from now on.
  void close();

 private:
  void wake_if_asleep(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  LaneQueue<Letter> letters_;
  std::unique_ptr<Waker> waker_;
  bool asleep_ = false;
  bool closed_ = false;
};

}  // namespace reprise
