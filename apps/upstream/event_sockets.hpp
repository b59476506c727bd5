#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "actors/upstream/kv_events/event_socket.hpp"

namespace reprise {

/// The ZeroMQ subscriptions to every engine, on one thread that starts with the first. Any thread may use
/// it. Sockets may be destroyed on any thread, and must be before this is.
class EventSockets {
 public:
  EventSockets();
  ~EventSockets();

  /// An endpoint is `tcp://host:port` or `ipc://path`. With a leading `@` we bind it, for an engine that
  /// connects. `replay_endpoint` may be empty. Throws an `Error` if an endpoint is wrong or its port is
  /// taken. The socket's destructor waits for a call of the listener that is under way, and none follows it.
  std::unique_ptr<EventSocket> open(const std::string& endpoint, const std::string& replay_endpoint,
                                    EventSocket::Listener listener);

 private:
  struct State;

  std::once_flag started_;
  std::unique_ptr<State> state_;
};

}  // namespace reprise
