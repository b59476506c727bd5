#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <zmq.hpp>

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace reprise {

/// A ZeroMQ socket whose messages arrive through Asio. `zmq_poll` would scan every socket at every wake-up.
class ZmqReader : public std::enable_shared_from_this<ZmqReader> {
 public:
  /// Gets the frames of one message. It may stop and release the reader.
  using Receiver = std::function<void(std::span<const zmq::message_t>)>;

  ZmqReader(boost::asio::io_context& thread, zmq::context_t& context, zmq::socket_type type);
  ~ZmqReader();

  /// Any use of the socket may clear its edge-triggered signal, so `start` or `drain` must follow.
  zmq::socket_t& socket() { return socket_; }

  // These run on the context's thread.

  void start(Receiver receiver);
  /// Passes the pending messages to the receiver.
  void drain();
  void stop() { is_stopped_ = true; }

 private:
  void wait();

  zmq::socket_t socket_;
  boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type> signal_;
  Receiver receiver_;
  std::vector<zmq::message_t> frames_;
  bool is_waiting_ = false;
  bool is_stopped_ = false;
};

}  // namespace reprise
