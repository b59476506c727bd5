#include "apps/upstream/event_sockets.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include <thread>
#include <utility>

#include "apps/upstream/event_subscription.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// An `EventSocket` that posts each call to the sockets' thread.
class PostedEventSocket : public EventSocket {
 public:
  PostedEventSocket(boost::asio::io_context& thread, std::shared_ptr<EventSubscription> subscription,
                    bool can_replay)
      : thread_(thread), subscription_(std::move(subscription)), can_replay_(can_replay) {
    boost::asio::post(thread_, [subscription = subscription_] { subscription->start(); });
  }

  ~PostedEventSocket() override {  // NOLINT(bugprone-exception-escape): only if memory has run out
    subscription_->detach_listener();
    boost::asio::post(thread_, [last_owner = std::move(subscription_)] {});
  }

  bool can_replay() const override { return can_replay_; }

  void replay_from(uint64_t sequence) override {
    boost::asio::post(thread_,
                      [subscription = subscription_, sequence] { subscription->replay_from(sequence); });
  }

 private:
  boost::asio::io_context& thread_;
  std::shared_ptr<EventSubscription> subscription_;
  bool can_replay_;
};

void run_subscriptions(boost::asio::io_context& context) {
  pthread_setname_np(pthread_self(), "reprise-events");
  const auto work = boost::asio::make_work_guard(context);
  context.run();
}

}  // namespace

struct EventSockets::State {
  zmq::context_t zmq{1, limits::event_zmq_sockets};
  boost::asio::io_context context{1};
  std::jthread thread{[this] { run_subscriptions(context); }};
};

EventSockets::EventSockets() = default;

EventSockets::~EventSockets() {  // NOLINT(bugprone-exception-escape): only if memory has run out
  // Posted, so that it runs after the last subscriptions are destroyed.
  if (state_) boost::asio::post(state_->context, [&context = state_->context] { context.stop(); });
}

std::unique_ptr<EventSocket> EventSockets::open(const std::string& endpoint,
                                                const std::string& replay_endpoint,
                                                EventSocket::Listener listener) {
  EventEndpoint live = EventEndpoint::parse(endpoint);
  std::optional<EventEndpoint> replay;
  if (!replay_endpoint.empty()) replay = EventEndpoint::parse(replay_endpoint);
  if (replay && replay->we_bind) {
    throw Error::invalid(fmt::format("the replay endpoint {} cannot begin with @, since the engine binds it",
                                     in_quotes(replay_endpoint)));
  }
  std::call_once(started_, [this] { state_ = std::make_unique<State>(); });
  auto subscription = std::make_shared<EventSubscription>(state_->context, state_->zmq, std::move(live),
                                                          std::move(replay), std::move(listener));
  return std::make_unique<PostedEventSocket>(state_->context, std::move(subscription),
                                             !replay_endpoint.empty());
}

}  // namespace reprise
