#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "transport/descriptor.hpp"

namespace reprise::ucx {

/// Wakes a `Poller` from any thread. It makes a system call only if the poller is asleep.
class Doorbell {
 public:
  Doorbell();
  void ring();

 private:
  friend class Poller;
  enum class State { awake, rung, asleep };

  Descriptor event_;
  std::atomic<State> state_ = State::awake;
};

/// Waits for descriptors, each known by a key other than zero. Closing one ends the watch on it.
class Poller {
 public:
  enum class Interest { readable, writable };

  explicit Poller(std::shared_ptr<Doorbell> doorbell);

  /// Starts a watch, or changes it. Throws an `Error` if the system cannot.
  void watch(int descriptor, uint64_t key, Interest interest = Interest::readable);
  void forget(int descriptor);

  /// The keys that are ready. It does not wait if the doorbell has rung since the last call.
  const std::vector<uint64_t>& wait(std::chrono::milliseconds longest);

 private:
  std::shared_ptr<Doorbell> doorbell_;
  Descriptor epoll_;
  std::vector<uint64_t> ready_;
};

}  // namespace reprise::ucx
