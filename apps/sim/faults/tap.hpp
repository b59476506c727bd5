#pragma once

#include <memory>

#include "actors/runtime/message.hpp"
#include "transport/transport.hpp"

namespace reprise::sim::faults {

/// An interceptor that sees, and may change, a node's traffic. A restarted node gets new taps.
class Tap {
 public:
  virtual ~Tap() = default;

  /// Returns false to drop the message.
  virtual bool on_sending(const Address& receiver, Message& message) = 0;
  virtual void on_block_event_received(const Message& /*event*/) {}
  virtual void on_link_up(NodeId /*peer*/) {}
  /// Called for each buffer that the node allocates or receives.
  virtual void on_bulk(Bulk& /*bulk*/) {}
};

/// Wraps `transport` with `taps`. The first tap is nearest to the runtime.
std::unique_ptr<Transport> tapped(std::unique_ptr<Transport> transport,
                                  std::vector<std::unique_ptr<Tap>> taps);

}  // namespace reprise::sim::faults
