#pragma once

#include <chrono>
#include <stop_token>

#include "schema/error.hpp"

namespace reprise::hub {

/// A failure that may pass, of the network or of the hub.
Error passing_failure(const std::string& message);
bool may_pass(const Error& error);

/// Throws the `Error` whose code is `cancelled`, if a stop was requested.
void throw_if_stopped(const std::stop_token& stop);
/// Waits, unless a stop comes first: then it throws.
void pause_for(std::chrono::milliseconds duration, const std::stop_token& stop);

/// Counts failures in a row, and pauses longer after each.
class Backoff {
 public:
  Backoff(std::chrono::milliseconds first_pause, std::stop_token stop);

  /// Returns when it is time to try again. Throws `error` if it will not pass, or there have been too many.
  void after(const Error& error);
  void note_progress() { failures_ = 0; }

 private:
  std::chrono::milliseconds first_pause_;
  std::stop_token stop_;
  int failures_ = 0;
};

}  // namespace reprise::hub
