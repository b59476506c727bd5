#include "apps/net/dialer.hpp"

#include <fmt/format.h>
#include <boost/asio/steady_timer.hpp>

#include <optional>

#include "apps/net/tuning.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using std::chrono::steady_clock;

/// One attempt to open a channel. Its timer keeps it alive.
class Dialer::Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(std::shared_ptr<Dialer> dialer, Done done) : dialer_(std::move(dialer)), done_(std::move(done)) {}

  void await_lookup() { fail_at(deadline_, "its name was not resolved"); }

  void connect(const std::vector<tcp::endpoint>& endpoints) {
    if (!done_) return;
    untried_.assign(endpoints.rbegin(), endpoints.rend());
    try_next("its name has no address");
  }

  void finish(std::expected<Channel, std::string> outcome) {
    if (!done_) return;
    leave_step();
    std::exchange(done_, {})(std::move(outcome));
  }

 private:
  void try_next(std::string last_failure) {
    if (untried_.empty()) return finish(std::unexpected(std::move(last_failure)));
    leave_step();
    // Each address gets a share of the time, so that a silent one does not use it all.
    const auto now = steady_clock::now();
    fail_at(now + (deadline_ - now) / std::ssize(untried_), "no answer");
    socket_.async_connect(untried_.back(), [self = shared_from_this(), step = step_](error_code failure) {
      if (step == self->step_) self->on_connected(failure);
    });
    untried_.pop_back();
  }

  void on_connected(error_code failure) {
    if (!failure) std::ignore = socket_.non_blocking(true, failure);
    if (failure) return try_next(failure.message());
    std::ignore = socket_.set_option(tcp::no_delay(true), failure);
    if (!dialer_->origin_.is_tls) return finish(Channel(std::move(socket_)));
    Channel channel(std::move(socket_));
    leave_step();
    channel_.emplace(std::move(channel));
    channel_->begin_tls(*dialer_->tls_, dialer_->origin_.server.host);
    untried_.clear();
    fail_at(deadline_, "no TLS handshake");
    handshake();
  }

  void handshake() {
    const Channel::Progress progress = channel_->handshake();
    if (progress.has_ended) {
      finish(
          std::unexpected(progress.failure.empty() ? "it hung up in the TLS handshake" : progress.failure));
    } else if (channel_->is_secured()) {
      finish(std::move(*channel_));
    } else {
      channel_->when_ready(progress.wait_for, [self = shared_from_this(), step = step_] {
        if (step == self->step_) self->handshake();
      });
    }
  }

  void fail_at(steady_clock::time_point time, std::string_view fault) {
    timer_.expires_at(time);
    timer_.async_wait([self = shared_from_this(), step = step_, fault](error_code) {
      if (step != self->step_) return;
      self->try_next(fmt::format("{} within {} s", fault, limits::upstream_connect_patience.count()));
    });
  }

  void leave_step() {
    ++step_;
    timer_.cancel();
    error_code ignored;
    std::ignore = socket_.close(ignored);
    channel_.reset();
  }

  std::shared_ptr<Dialer> dialer_;
  Done done_;
  steady_clock::time_point deadline_ = steady_clock::now() + limits::upstream_connect_patience;
  /// Lets a handler that was already queued see that its step has ended.
  unsigned step_ = 0;
  /// In reverse order.
  std::vector<tcp::endpoint> untried_;
  asio::steady_timer timer_{dialer_->context_};
  Channel::Socket socket_{dialer_->context_};
  std::optional<Channel> channel_;
};

Dialer::Dialer(asio::io_context& context, Origin origin, TlsContext tls)
    : context_(context), origin_(std::move(origin)), tls_(std::move(tls)) {
  error_code not_numeric;
  const asio::ip::address address =
      asio::ip::make_address(origin_.address.empty() ? origin_.server.host : origin_.address, not_numeric);
  if (!not_numeric) {
    endpoints_.emplace_back(address, origin_.server.port);
    endpoints_expire_ = steady_clock::time_point::max();
  } else if (!origin_.address.empty()) {
    throw Error::invalid(fmt::format("{} is not a numeric address", in_quotes(origin_.address)));
  }
}

void Dialer::dial(Done done) {
  const auto attempt = std::make_shared<Attempt>(shared_from_this(), std::move(done));
  if (steady_clock::now() < endpoints_expire_) return attempt->connect(endpoints_);
  attempt->await_lookup();
  waiting_.push_back(attempt);
  if (!std::exchange(is_looking_up_, true)) look_up();
}

void Dialer::look_up() {
  const auto resolver = std::make_shared<tcp::resolver>(context_);
  const auto on_resolved = [this, self = shared_from_this(), resolver](
                               error_code failure, const tcp::resolver::results_type& answers) {
    is_looking_up_ = false;
    endpoints_.assign(answers.begin(), answers.end());
    if (!failure) endpoints_expire_ = steady_clock::now() + tuning::upstream_lookup_lifetime;
    for (const std::weak_ptr<Attempt>& waiter : std::exchange(waiting_, {})) {
      const std::shared_ptr<Attempt> attempt = waiter.lock();
      if (!attempt) continue;
      failure ? attempt->finish(std::unexpected("its name does not resolve: " + failure.message()))
              : attempt->connect(endpoints_);
    }
  };
  resolver->async_resolve(origin_.server.host, std::to_string(origin_.server.port),
                          tcp::resolver::numeric_service, on_resolved);
}

}  // namespace reprise
