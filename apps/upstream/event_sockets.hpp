#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "actors/upstream/kv_events/event_socket.hpp"

namespace reprise {

/// Runs the ZeroMQ subscriptions to all engines on one thread, which starts with the first. Thread-safe.
/// Its sockets may be destroyed on any thread, but must not outlive it.
class EventSockets {
 public:
  EventSockets();
  ~EventSockets();

  /// An endpoint is `tcp://host:port` or `ipc://path`. With a leading `@` we bind it, for an engine that
  /// connects. `replay_endpoint` may be empty. Throws an `Error` if an endpoint is wrong or its port is
  /// taken. The socket's destructor waits for a running call of the listener, and prevents later ones.
  std::unique_ptr<EventSocket> open(const std::string& endpoint, const std::string& replay_endpoint,
                                    EventSocket::Listener listener);

 private:
  struct State;

  std::once_flag started_;
  std::unique_ptr<State> state_;
};

}  // namespace reprise
