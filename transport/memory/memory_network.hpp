#pragma once

#include <functional>
#include <memory>
#include <string>

#include "schema/time.hpp"
#include "transport/transport.hpp"

namespace reprise {

namespace memory {
class Fabric;
}

/// A simulated network in one thread, with fault injection. Its nodes run the same link protocol as those on
/// UCX, on the clock that it is given. The same seed gives the same run.
class MemoryNetwork {
 public:
  using Clock = std::function<Time()>;
  /// Runs an action after a delay. An action that outlives the network and its transports does nothing.
  using Defer = std::function<void(Duration, std::function<void()>)>;
  /// Simulates a NIC that can access device memory. Either side may be host memory.
  using DeviceCopy = std::function<void(std::span<std::byte> to, std::span<const std::byte> from)>;

  MemoryNetwork(Clock now, Defer defer, uint64_t seed);

  /// Throws an `Error` if a running node has the address. Port 0 picks a free one. A node that takes the name
  /// of a crashed or stopped one inherits its partitions. Its links carry device memory if it has a
  /// `device_copy`.
  std::unique_ptr<Transport> join(TransportOptions options, DeviceCopy device_copy = {});

  /// Nothing passes between the two. What was sent meanwhile arrives after `heal`, as over TCP.
  void partition(const std::string& one, const std::string& other);
  void heal(const std::string& one, const std::string& other);

  /// Like SIGSTOP: the node's transport sends nothing and its observer is not called, until `thaw`.
  void freeze(const std::string& name);
  void thaw(const std::string& name);

  /// Like `kill -9`: the node sends nothing more, and its observer is never called again. Peers see a reset,
  /// unless they are partitioned from it.
  void crash(const std::string& name);

  /// The minimum latency between any two nodes. Seeded jitter adds up to 25%.
  void set_delay(Duration one_way);
  /// For each direction between each pair of nodes.
  void set_bandwidth(double bytes_per_s);
  /// Gives bulk transfers a separate bandwidth, per node and per direction.
  void set_bulk_bandwidth(double bytes_per_s);

  /// Sets the heartbeat interval, in which links measure time. A long one saves work if no node fails.
  void set_tick(Duration tick);

  /// Damages the next packet that leaves `from` for `to`, so that it is malformed.
  void corrupt_next_packet(const std::string& from, const std::string& to);

 private:
  std::shared_ptr<memory::Fabric> fabric_;
};

}  // namespace reprise
