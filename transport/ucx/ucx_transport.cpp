#include "transport/ucx/ucx_transport.hpp"

#include <pthread.h>

#include <csignal>
#include <thread>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/time.hpp"
#include "transport/link/connection_manager.hpp"
#include "transport/ucx/ucx_wire.hpp"

namespace reprise {
namespace {

/// Threads started meanwhile, UCX's own among them, never take a signal that is meant for the program.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

class UcxTransport final : public link::QueuedTransport {
 public:
  UcxTransport(std::shared_ptr<link::CommandQueue> shared_desk, std::optional<ucx::Listener> listener,
               const std::shared_ptr<ucx::Doorbell>& doorbell)
      : QueuedTransport(std::move(shared_desk)),
        doorbell_(doorbell),
        wire_(std::move(listener), doorbell, {desk().sending_pool(), desk().landing_pool()}) {}

  ~UcxTransport() override { stop(); }

  void start(TransportObserver& observer) override {
    const std::scoped_lock lock(thread_mutex_);
    ensure(!switchboard_ && !is_stopping_, "a transport starts once");
    switchboard_.emplace(desk(), wire_, observer);
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
  }

  void stop() override {
    desk().close();
    is_stopping_ = true;
    if (running_here == this) return switchboard_->stop();
    doorbell_->ring();
    const std::scoped_lock lock(thread_mutex_);
    if (thread_.joinable()) thread_.join();
    wire_.shut_down();
  }

 private:
  static inline thread_local const UcxTransport* running_here = nullptr;

  void run() {
    using std::chrono::steady_clock;
    running_here = this;
    pthread_setname_np(pthread_self(), "reprise-links");
    Time next_tick = steady_clock::now() + limits::link_tick;
    while (true) {
      if (is_stopping_) {
        wire_.stop_listening();
        switchboard_->stop();
      }
      const Time now = steady_clock::now();
      if (now >= next_tick) {
        // A late tick does not delay the next, and those that were missed are not made up.
        next_tick += limits::link_tick;
        if (next_tick <= now) next_tick = now + limits::link_tick;
        wire_.tick();
        switchboard_->tick();
      }
      switchboard_->flush();
      if (switchboard_->has_stopped()) return wire_.shut_down();
      wire_.poll(*switchboard_, std::chrono::ceil<std::chrono::milliseconds>(next_tick - now));
    }
  }

  std::shared_ptr<ucx::Doorbell> doorbell_;
  ucx::UcxWire wire_;
  std::optional<link::ConnectionManager> switchboard_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex thread_mutex_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Transport> make_ucx_transport(TransportOptions options) {
  std::optional<ucx::Listener> listener;
  if (std::string& address = options.identity.address; !address.empty()) {
    const HostPort where = HostPort::parse(address);
    listener.emplace(where);
    address = HostPort{where.host, listener->address().host_port().port}.text();
  }
  const auto doorbell = std::make_shared<ucx::Doorbell>();
  auto desk = std::make_shared<link::CommandQueue>(std::move(options), [doorbell] { doorbell->ring(); });
  const SignalsBlocked blocked;
  return std::make_unique<UcxTransport>(std::move(desk), std::move(listener), doorbell);
}

}  // namespace reprise
