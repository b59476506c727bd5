#pragma once

#include "transport/link/link_driver.hpp"

namespace reprise {

/// A wire for a link that only receives.
class NullLinkDriver : public link::LinkDriver {
 public:
  link::ConnectionId connect(const std::string&) override { return {}; }
  void open(link::ConnectionId) override {}
  void close(link::ConnectionId) override {}
  void send(link::ConnectionId, link::Bytes) override {}
  void offer_bulk(link::ConnectionId, link::TransferId, Bulk) override {}
  void receive_bulk(link::ConnectionId, link::TransferId, Bulk) override {}
};

}  // namespace reprise
