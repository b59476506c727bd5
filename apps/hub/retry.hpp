#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise::hub {

/// A failure of the network or the hub that is worth a retry.
inline Error transient_failure(const std::string& message) {
  return {Remedy::back_off, message, "hub_unavailable"};
}

inline bool is_transient(const Error& error) {
  return error.remedy() == Remedy::back_off;
}

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(Remedy::retry_elsewhere, "the download was stopped", "cancelled");
}

/// Sleeps, and throws if a stop is requested meanwhile.
inline void sleep_for(std::chrono::milliseconds duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  throw_if_stopped(stop);
}

/// Exponential backoff over consecutive failures.
struct Backoff {
  /// Sleeps until the next attempt is due. Throws `error` if it is permanent, or the attempts are used up.
  void after(const Error& error) {
    if (!is_transient(error) || ++failures == limits::download_attempts) throw Error(error);
    log::warn("{}; trying again", error.what());
    sleep_for(first_delay * (1 << (failures - 1)), stop);
  }

  std::chrono::milliseconds first_delay;
  std::stop_token stop;
  int failures = 0;
};

}  // namespace reprise::hub
