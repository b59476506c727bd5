#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace reprise {

/// One message from an engine's publisher of KV events, or from its replay socket.
struct EventFrame {
  enum class Kind : uint8_t {
    live,
    replayed,
    /// The replay has no more, or has been silent for too long. It has no sequence or payload.
    replay_ended,
    /// The frames were not a topic, a sequence and a payload.
    malformed,
    /// The connection to the publisher has come up, or gone down.
    connected,
    disconnected,
  };

  Kind kind = Kind::live;
  uint64_t sequence = 0;
  /// A batch of events, in msgpack.
  std::string payload;
};

/// A subscription to one rank of one engine. Destroying it ends the subscription.
class EventSocket {
 public:
  /// Called on the socket's thread.
  using Listener = std::move_only_function<void(EventFrame)>;

  virtual ~EventSocket() = default;

  virtual bool can_replay() const = 0;
  /// Asks for the batches from this one on. One `replay_ended` follows them, whatever happens.
  virtual void replay_from(uint64_t sequence) = 0;
};

}  // namespace reprise
