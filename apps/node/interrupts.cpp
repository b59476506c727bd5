#include "apps/node/interrupts.hpp"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>

namespace reprise {

Interrupts::Interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  listener_ = std::jthread([this, signals](const std::stop_token& leaving) {
    for (int signal = 0; sigwait(&signals, &signal) == 0 && !leaving.stop_requested();) {
      was_terminated_ = signal == SIGTERM;
      if (!stop_.request_stop()) std::_Exit(128 + signal);
    }
  });
}

Interrupts::~Interrupts() {
  listener_.request_stop();
  pthread_kill(listener_.native_handle(), SIGINT);
}

void Interrupts::wait() const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop_.get_token(), [] { return false; });
}

}  // namespace reprise
