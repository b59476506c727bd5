#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

namespace reprise {

/// Turns SIGINT and SIGTERM into a stop request; a second one ends the process at once. It must be made
/// before any other thread, since threads inherit its blocking of those signals.
class Interrupts {
 public:
  Interrupts();
  ~Interrupts();

  /// Others may request the stop too.
  std::stop_source source() const { return stop_; }
  void wait() const;
  /// Whether the stop came from SIGTERM, which asks for a drain.
  bool was_terminated() const { return was_terminated_; }

 private:
  std::stop_source stop_;
  std::atomic<bool> was_terminated_ = false;
  std::jthread listener_;
};

}  // namespace reprise
