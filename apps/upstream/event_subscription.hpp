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

/// The sockets to one rank of one engine. All but its construction and `silence` run on the context's thread.
class EventSubscription : public std::enable_shared_from_this<EventSubscription> {
 public:
  /// Throws an `Error` if the endpoint cannot be used.
  EventSubscription(boost::asio::io_context& thread, zmq::context_t& context, EventEndpoint endpoint,
                    std::optional<EventEndpoint> replay_endpoint, EventSocket::Listener listener);

  void start();
  void replay_from(uint64_t sequence);
  /// The listener is not called after this returns.
  void silence();

 private:
  using Frames = std::span<const zmq::message_t>;

  std::shared_ptr<ZmqReader> new_reader(zmq::socket_type type, const EventEndpoint& endpoint);
  void bind();
  void on_link_event(Frames frames);
  void redial();
  void on_replayed(Frames frames);
  void watch_replay();
  void end_replay();
  void tell(EventFrame frame);

  boost::asio::io_context& thread_;
  zmq::context_t& context_;
  EventEndpoint endpoint_;
  std::optional<EventEndpoint> replay_endpoint_;

  /// Recursive, so that the listener may end its own subscription.
  std::recursive_mutex listener_mutex_;
  EventSocket::Listener listener_;
  bool is_silenced_ = false;

  /// It outlives `live_`, which writes to it.
  std::shared_ptr<ZmqReader> monitor_;
  std::shared_ptr<ZmqReader> live_;
  /// Anybody may connect to a port that we bind, and leave again, while the engine stays.
  int links_ = 0;
  bool is_connected_ = false;
  boost::asio::steady_timer redial_timer_;

  /// Each replay has a socket of its own, so that the late end of one is never taken for the next's.
  std::shared_ptr<ZmqReader> replay_;
  std::chrono::steady_clock::time_point replay_deadline_;
  boost::asio::steady_timer replay_timer_;
};

}  // namespace reprise
