#include "apps/hub/retry.hpp"

#include <condition_variable>
#include <mutex>

#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise::hub {

Error transient_failure(const std::string& message) {
  return {Remedy::back_off, message, "hub_unavailable"};
}

bool is_transient(const Error& error) {
  return error.remedy() == Remedy::back_off;
}

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(Remedy::retry_elsewhere, "the download was stopped", "cancelled");
}

void sleep_for(std::chrono::milliseconds duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  throw_if_stopped(stop);
}

Backoff::Backoff(std::chrono::milliseconds first_backoff, std::stop_token stop)
    : first_backoff_(first_backoff), stop_(std::move(stop)) {}

void Backoff::after(const Error& error) {
  if (!is_transient(error) || ++failures_ == limits::download_attempts) throw Error(error);
  log::warn("{}; trying again", error.what());
  sleep_for(first_backoff_ * (1 << (failures_ - 1)), stop_);
}

}  // namespace reprise::hub
