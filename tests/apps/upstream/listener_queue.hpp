#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <stdexcept>

namespace reprise {

/// How long a test waits for an expected event.
inline constexpr std::chrono::seconds socket_test_timeout{30};

/// A blocking queue that passes a listener's items to the test's thread.
template <class Item>
class ListenerQueue {
 public:
  auto listener() const {
    return [state = state_](Item item) {
      const std::scoped_lock lock(state->mutex);
      state->items.push_back(std::move(item));
      state->arrival.notify_one();
    };
  }

  Item next() const {
    std::unique_lock lock(state_->mutex);
    if (!state_->arrival.wait_for(lock, socket_test_timeout, [&] { return !state_->items.empty(); }))
      throw std::runtime_error("the listener received nothing");
    Item item = std::move(state_->items.front());
    state_->items.pop_front();
    return item;
  }

  bool empty() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->items.empty();
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable arrival;
    std::deque<Item> items;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace reprise
