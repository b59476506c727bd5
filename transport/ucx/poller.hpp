#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "transport/descriptor.hpp"

namespace reprise::ucx {

/// Wakes a `Poller` from any thread. It makes a system call only if the poller is asleep.
class Waker {
 public:
  Waker();
  void wake();

 private:
  friend class Poller;
  enum class State { awake, notified, asleep };

  Descriptor event_;
  std::atomic<State> state_ = State::awake;
};

/// An epoll wrapper. Each descriptor has a nonzero key. Closing a descriptor ends the watch on it.
class Poller {
 public:
  enum class Interest { readable, writable };

  explicit Poller(std::shared_ptr<Waker> waker);

  /// Starts a watch, or changes it. Throws an `Error` if the system cannot.
  void watch(int descriptor, uint64_t key, Interest interest = Interest::readable);
  void forget(int descriptor);

  /// Returns the keys that are ready. It does not block if the waker has fired since the last call.
  const std::vector<uint64_t>& wait(std::chrono::milliseconds timeout);

 private:
  std::shared_ptr<Waker> waker_;
  Descriptor epoll_;
  std::vector<uint64_t> ready_;
};

}  // namespace reprise::ucx
