#pragma once

#include <chrono>
#include <stop_token>

#include "schema/error.hpp"

namespace reprise::hub {

/// A failure of the network or the hub that is worth a retry.
Error transient_failure(const std::string& message);
bool is_transient(const Error& error);

/// Throws the `Error` whose code is `cancelled`, if a stop was requested.
void throw_if_stopped(const std::stop_token& stop);
/// Sleeps, and throws if a stop is requested meanwhile.
void sleep_for(std::chrono::milliseconds duration, const std::stop_token& stop);

/// Exponential backoff over consecutive failures.
class Backoff {
 public:
  Backoff(std::chrono::milliseconds first_backoff, std::stop_token stop);

  /// Sleeps until the next attempt is due. Throws `error` if it is permanent, or the attempts are used up.
  void after(const Error& error);
  void reset() { failures_ = 0; }

 private:
  std::chrono::milliseconds first_backoff_;
  std::stop_token stop_;
  int failures_ = 0;
};

}  // namespace reprise::hub
