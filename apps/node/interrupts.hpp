#pragma once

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

 private:
  std::stop_source stop_;
  std::jthread listener_;
};

}  // namespace reprise
