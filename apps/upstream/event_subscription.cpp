#include "apps/upstream/event_subscription.hpp"

#include <fmt/format.h>
#include <boost/endian/conversion.hpp>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <limits>
#include <thread>
#include <utility>

#include "apps/upstream/tuning.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

constexpr size_t sequence_bytes = sizeof(uint64_t);

/// Every message format ends with a sequence number and a payload.
EventFrame parse_batch(std::span<const zmq::message_t> frames, EventFrame::Kind kind) {
  const size_t max_frames = kind == EventFrame::Kind::replayed ? 4 : 3;
  if (frames.size() < 3 || frames.size() > max_frames || frames[frames.size() - 2].size() != sequence_bytes)
    return {.kind = EventFrame::Kind::malformed};
  return {kind, boost::endian::load_big_u64(frames[frames.size() - 2].data<unsigned char>()),
          frames.back().to_string()};
}

}  // namespace

EventSubscription::EventSubscription(boost::asio::io_context& thread, zmq::context_t& context,
                                     EventEndpoint endpoint, std::optional<EventEndpoint> replay_endpoint,
                                     EventSocket::Listener listener)
    : thread_(thread),
      context_(context),
      endpoint_(std::move(endpoint)),
      replay_endpoint_(std::move(replay_endpoint)),
      listener_(std::move(listener)),
      reconnect_timer_(thread),
      replay_timer_(thread) {
  static std::atomic<uint64_t> monitors = 0;
  const std::string monitor_address = fmt::format("inproc://monitor-{}", monitors++);
  constexpr int link_events =
      ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
  try {
    monitor_ = std::make_shared<ZmqReader>(thread_, context_, zmq::socket_type::pair);
    live_ = new_reader(zmq::socket_type::sub, endpoint_);
    live_->socket().set(zmq::sockopt::subscribe, "");
    if (zmq_socket_monitor(live_->socket().handle(), monitor_address.c_str(), link_events) != 0)
      throw zmq::error_t();
    monitor_->socket().connect(monitor_address);
    endpoint_.we_bind ? bind() : live_->socket().connect(endpoint_.address);
  } catch (const zmq::error_t& failure) {
    throw Error::invalid(fmt::format("cannot {} {} for KV events: {}{}",
                                     endpoint_.we_bind ? "listen on" : "connect to",
                                     in_quotes(endpoint_.address), failure.what(),
                                     failure.num() == EADDRINUSE ? "; choose another port" : ""));
  }
}

void EventSubscription::start() {
  monitor_->start([this](Frames frames) { on_link_event(frames); });
  live_->start([this](Frames frames) {
    if (!is_connected_) monitor_->drain();  // Report the connection before its first batch.
    notify(parse_batch(frames, EventFrame::Kind::live));
  });
}

void EventSubscription::replay_from(uint64_t sequence) {
  if (replay_) end_replay();
  if (!replay_endpoint_) return end_replay();
  std::array<unsigned char, sequence_bytes> start{};
  boost::endian::store_big_u64(start.data(), sequence);
  try {
    replay_ = new_reader(zmq::socket_type::dealer, *replay_endpoint_);
    replay_->socket().connect(replay_endpoint_->address);
    replay_->socket().send(zmq::message_t(), zmq::send_flags::sndmore | zmq::send_flags::dontwait);
    replay_->socket().send(zmq::buffer(start), zmq::send_flags::dontwait);
  } catch (const zmq::error_t& failure) {
    log::warn("cannot ask {} to replay KV events: {}", replay_endpoint_->address, failure.what());
    return end_replay();
  }
  replay_deadline_ = std::chrono::steady_clock::now() + tuning::event_replay_timeout;
  watch_replay();
  replay_->start([this](Frames frames) { on_replayed(frames); });
}

void EventSubscription::detach_listener() {
  const std::scoped_lock lock(listener_mutex_);
  is_detached_ = true;
}

std::shared_ptr<ZmqReader> EventSubscription::new_reader(zmq::socket_type type,
                                                         const EventEndpoint& endpoint) {
  auto reader = std::make_shared<ZmqReader>(thread_, context_, type);
  zmq::socket_t& socket = reader->socket();
  socket.set(zmq::sockopt::maxmsgsize, limits::event_message_bytes);
  socket.set(zmq::sockopt::ipv6, endpoint.is_ipv6);
  socket.set(zmq::sockopt::reconnect_ivl_max, static_cast<int>(tuning::event_reconnect_delay.count()));
  // A subscriber never writes, so nothing else would show that the engine's machine is gone.
  constexpr int keepalive_s = 5;
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, keepalive_s);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, keepalive_s);
  socket.set(zmq::sockopt::tcp_keepalive_cnt, 3);
  return reader;
}

/// ZeroMQ closes in the background, so a subscription that has just ended may have the port a moment longer.
void EventSubscription::bind() {
  constexpr int tries = 50;
  for (int tried = 1; zmq_bind(live_->socket().handle(), endpoint_.address.c_str()) != 0; ++tried) {
    if (errno != EADDRINUSE || tried == tries) throw zmq::error_t();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void EventSubscription::on_link_event(Frames frames) {
  uint16_t event = 0;
  std::memcpy(&event, frames.front().data(), sizeof event);
  if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
    is_connected_ = true;
    return notify({.kind = EventFrame::Kind::connected});
  }
  links_ += event == ZMQ_EVENT_DISCONNECTED ? -1 : 1;
  if (links_ > 0) return;
  links_ = 0;
  if (std::exchange(is_connected_, false)) notify({.kind = EventFrame::Kind::disconnected});
  if (endpoint_.we_bind) return;
  reconnect_timer_.expires_after(tuning::event_reconnect_delay);
  reconnect_timer_.async_wait([weak = weak_from_this()](boost::system::error_code cancelled) {
    if (const auto self = weak.lock(); self && !cancelled) self->reconnect();
  });
}

/// ZeroMQ connects again by itself, but not after a message that was too large or a protocol error.
void EventSubscription::reconnect() {
  monitor_->drain();
  if (links_ > 0) return;
  zmq_disconnect(live_->socket().handle(), endpoint_.address.c_str());
  if (zmq_connect(live_->socket().handle(), endpoint_.address.c_str()) != 0)
    log::warn("cannot connect to {} for KV events: {}", endpoint_.address, zmq_strerror(errno));
  live_->drain();
}

void EventSubscription::on_replayed(Frames frames) {
  EventFrame frame = parse_batch(frames, EventFrame::Kind::replayed);
  if (frame.sequence == std::numeric_limits<uint64_t>::max()) return end_replay();
  const bool is_batch = frame.kind == EventFrame::Kind::replayed;
  notify(std::move(frame));
  if (is_batch) replay_deadline_ = std::chrono::steady_clock::now() + tuning::event_replay_timeout;
}

void EventSubscription::watch_replay() {
  replay_timer_.expires_at(replay_deadline_);
  replay_timer_.async_wait([weak = weak_from_this()](boost::system::error_code cancelled) {
    const auto self = weak.lock();
    if (cancelled || !self || !self->replay_) return;
    std::chrono::steady_clock::now() < self->replay_deadline_ ? self->watch_replay() : self->end_replay();
  });
}

void EventSubscription::end_replay() {
  if (replay_) std::exchange(replay_, {})->stop();
  replay_timer_.cancel();
  notify({.kind = EventFrame::Kind::replay_ended});
}

void EventSubscription::notify(EventFrame frame) {
  const std::scoped_lock lock(listener_mutex_);
  if (!is_detached_) listener_(std::move(frame));
}

}  // namespace reprise
