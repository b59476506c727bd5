#pragma once

#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <tuple>

#include "schema/limits.hpp"
#include "transport/link/link_driver.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise::memory {

class MemoryDriver;

/// Simulates delay, bandwidth and partitions between the named nodes of a `MemoryNetwork`.
class Fabric : public std::enable_shared_from_this<Fabric> {
 public:
  using Action = std::function<void()>;
  /// Each kind is delivered in order, and neither delays the other.
  enum class Traffic { packets, bulk };

  Fabric(MemoryNetwork::Clock now, MemoryNetwork::Defer defer, uint64_t seed);

  /// Runs `action` after `delay`, unless the fabric has been destroyed. The fabric stays alive while it runs.
  void after(Duration delay, Action action);
  /// Runs `arrive` when `bytes` have been transferred.
  void transmit(const std::string& from, const std::string& to, Traffic traffic, size_t bytes, Action arrive);
  /// An even id. The odd one after it is for the connection's other end.
  link::ConnectionId new_connection() { return link::ConnectionId{2 * ++connections_}; }

  /// The address with a port filled in. Throws an `Error` if it is malformed or taken.
  std::string free_address(const std::string& wanted);
  void add(const std::shared_ptr<MemoryDriver>& node);
  /// Keeps alive a node whose transport was destroyed, until its links have closed.
  void keep_draining(std::shared_ptr<MemoryDriver> node);
  /// Null if there is none.
  std::shared_ptr<MemoryDriver> listener_at(const std::string& address) const;
  /// The last node to join under that name, or null if it has been destroyed.
  std::shared_ptr<MemoryDriver> find_by_name(const std::string& name) const;

  void set_partitioned(const std::string& from, const std::string& to, bool is_partitioned);
  bool is_partitioned(const std::string& from, const std::string& to) {
    return paths_[{from, to, Traffic::packets}].is_partitioned;
  }
  void corrupt_next_packet(const std::string& from, const std::string& to) { to_corrupt_.emplace(from, to); }
  bool take_corruption(const std::string& from, const std::string& to) {
    return to_corrupt_.erase({from, to}) > 0;
  }

  // As `MemoryNetwork` sets them.
  Duration latency = std::chrono::microseconds(50);
  Duration tick = limits::link_tick;
  double bytes_per_s = 10e9;
  std::optional<double> bulk_bytes_per_s;

 private:
  struct Path {
    std::deque<Action> in_flight;
    /// How many of those have reached their arrival time.
    size_t due = 0;
    bool is_partitioned = false;
    Time free_at;
    Time last_arrival;
  };

  /// Reserves bandwidth, and returns when the last byte will have been sent.
  Time reserve(Path& path, const std::string& from, const std::string& to, Traffic traffic, size_t bytes);
  void deliver_after(Duration delay, Path& path, size_t newly_due);

  MemoryNetwork::Clock now_;
  MemoryNetwork::Defer defer_;
  std::mt19937_64 random_;
  /// When each node's NIC is next free.
  std::map<std::string, Time> send_free_at_;
  std::map<std::string, Time> receive_free_at_;
  std::map<std::tuple<std::string, std::string, Traffic>, Path> paths_;
  std::set<std::pair<std::string, std::string>> to_corrupt_;
  std::map<std::string, std::weak_ptr<MemoryDriver>> by_name_;
  std::map<std::string, std::weak_ptr<MemoryDriver>> by_address_;
  std::vector<std::shared_ptr<MemoryDriver>> draining_;
  uint64_t connections_ = 0;
  uint16_t last_port_ = 32768;
};

}  // namespace reprise::memory
