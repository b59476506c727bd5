#pragma once

#include <boost/asio/steady_timer.hpp>

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "actors/upstream/kv_events/event_socket.hpp"
#include "apps/upstream/event_endpoint.hpp"
#include "apps/upstream/zmq_reader.hpp"

namespace reprise {

/// A subscription to the KV events of one engine rank, with reconnection and replay. Everything but the
/// constructor and `detach_listener` runs on the context's thread.
class EventSubscription : public std::enable_shared_from_this<EventSubscription> {
 public:
  /// Throws an `Error` if the endpoint cannot be used.
  EventSubscription(boost::asio::io_context& thread, zmq::context_t& context, EventEndpoint endpoint,
                    std::optional<EventEndpoint> replay_endpoint, EventSocket::Listener listener);

  void start();
  void replay_from(uint64_t sequence);
  /// The listener is not called after this returns.
  void detach_listener();

 private:
  using Frames = std::span<const zmq::message_t>;

  std::shared_ptr<ZmqReader> new_reader(zmq::socket_type type, const EventEndpoint& endpoint);
  void bind();
  void on_link_event(Frames frames);
  void reconnect();
  void on_replayed(Frames frames);
  void watch_replay();
  void end_replay();
  void notify(EventFrame frame);

  boost::asio::io_context& thread_;
  zmq::context_t& context_;
  EventEndpoint endpoint_;
  std::optional<EventEndpoint> replay_endpoint_;

  /// Recursive, so that the listener may end its own subscription.
  std::recursive_mutex listener_mutex_;
  EventSocket::Listener listener_;
  bool is_detached_ = false;

  /// It outlives `live_`, which writes to it.
  std::shared_ptr<ZmqReader> monitor_;
  std::shared_ptr<ZmqReader> live_;
  /// A count, since others may connect to a bound port and disconnect while the engine stays connected.
  int links_ = 0;
  bool is_connected_ = false;
  boost::asio::steady_timer reconnect_timer_;

  /// Each replay has a socket of its own, so that its late replies cannot reach the next replay.
  std::shared_ptr<ZmqReader> replay_;
  std::chrono::steady_clock::time_point replay_deadline_;
  boost::asio::steady_timer replay_timer_;
};

}  // namespace reprise
