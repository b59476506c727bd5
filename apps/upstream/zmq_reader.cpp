#include "apps/upstream/zmq_reader.hpp"

#include <boost/asio/post.hpp>

#include <cerrno>
#include <utility>

namespace reprise {

ZmqReader::ZmqReader(boost::asio::io_context& thread, zmq::context_t& context, zmq::socket_type type)
    : socket_(context, type), signal_(thread, socket_.get(zmq::sockopt::fd)) {
  socket_.set(zmq::sockopt::linger, 0);
}

ZmqReader::~ZmqReader() {
  // A monitor whose reader is gone would block ZeroMQ's own thread.
  zmq_socket_monitor(socket_.handle(), nullptr, 0);
  signal_.release();  // The descriptor is ZeroMQ's.
}

void ZmqReader::start(Receiver receiver) {
  receiver_ = std::move(receiver);
  drain();
}

void ZmqReader::drain() {
  constexpr int max_frames_per_drain = 256;
  // More frames than any valid message has.
  constexpr size_t max_frames_kept = 8;
  const std::shared_ptr<ZmqReader> self = shared_from_this();
  for (int turn = 0; turn < max_frames_per_drain && !is_stopped_; ++turn) {
    zmq::message_t frame;
    if (zmq_msg_recv(frame.handle(), socket_.handle(), ZMQ_DONTWAIT) < 0) {
      if (errno == EINTR) continue;
      return wait();
    }
    const bool is_last = !frame.more();
    if (frames_.size() < max_frames_kept) frames_.push_back(std::move(frame));
    if (!is_last) continue;
    receiver_(frames_);
    frames_.clear();
  }
  boost::asio::post(signal_.get_executor(), [weak = weak_from_this()] {
    if (const auto reader = weak.lock()) reader->drain();
  });
}

void ZmqReader::wait() {
  if (std::exchange(is_waiting_, true)) return;
  signal_.async_wait(signal_.wait_read, [weak = weak_from_this()](boost::system::error_code) {
    const auto reader = weak.lock();
    if (reader == nullptr) return;
    reader->is_waiting_ = false;
    reader->drain();
  });
}

}  // namespace reprise
