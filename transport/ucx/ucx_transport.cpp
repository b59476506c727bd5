#include "transport/ucx/ucx_transport.hpp"

#include <pthread.h>

#include <csignal>
#include <thread>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/time.hpp"
#include "transport/link/connection_manager.hpp"
#include "transport/ucx/ucx_driver.hpp"

namespace reprise {
namespace {

/// Blocks signals while it lives, so that threads started meanwhile, including UCX's, never receive the
/// program's signals.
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
  UcxTransport(std::shared_ptr<link::CommandQueue> shared_commands, std::optional<ucx::TcpListener> listener,
               const std::shared_ptr<ucx::Waker>& waker)
      : QueuedTransport(std::move(shared_commands)),
        waker_(waker),
        driver_(std::move(listener), waker, {commands().send_pool(), commands().receive_pool()}) {}

  ~UcxTransport() override { stop(); }

  void start(TransportObserver& observer) override {
    const std::scoped_lock lock(thread_mutex_);
    ensure(!connection_manager_ && !is_stopping_, "a transport starts once");
    connection_manager_.emplace(commands(), driver_, observer);
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
  }

  void stop() override {
    commands().close();
    is_stopping_ = true;
    if (running_here == this) return connection_manager_->stop();
    waker_->wake();
    const std::scoped_lock lock(thread_mutex_);
    if (thread_.joinable()) thread_.join();
    driver_.shut_down();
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
        driver_.stop_listening();
        connection_manager_->stop();
      }
      const Time now = steady_clock::now();
      if (now >= next_tick) {
        // A late tick does not delay the next, and those that were missed are not made up.
        next_tick += limits::link_tick;
        if (next_tick <= now) next_tick = now + limits::link_tick;
        driver_.tick();
        connection_manager_->tick();
      }
      connection_manager_->flush();
      if (connection_manager_->has_stopped()) return driver_.shut_down();
      driver_.poll(*connection_manager_, std::chrono::ceil<std::chrono::milliseconds>(next_tick - now));
    }
  }

  std::shared_ptr<ucx::Waker> waker_;
  ucx::UcxDriver driver_;
  std::optional<link::ConnectionManager> connection_manager_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex thread_mutex_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Transport> make_ucx_transport(TransportOptions options) {
  std::optional<ucx::TcpListener> listener;
  if (std::string& address = options.identity.address; !address.empty()) {
    const HostPort where = HostPort::parse(address);
    listener.emplace(where);
    address = HostPort{where.host, listener->address().host_port().port}.text();
  }
  const auto waker = std::make_shared<ucx::Waker>();
  auto commands = std::make_shared<link::CommandQueue>(std::move(options), [waker] { waker->wake(); });
  const SignalsBlocked blocked;
  return std::make_unique<UcxTransport>(std::move(commands), std::move(listener), waker);
}

}  // namespace reprise
