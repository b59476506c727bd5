#include "transport/memory/memory_network.hpp"

#include "schema/error.hpp"
#include "transport/memory/memory_driver.hpp"

namespace reprise {
namespace {

class MemoryTransport final : public link::QueuedTransport {
 public:
  MemoryTransport(std::shared_ptr<memory::MemoryDriver> node, std::shared_ptr<memory::Fabric> fabric)
      : QueuedTransport(node->commands()), node_(std::move(node)), fabric_(std::move(fabric)) {}

  ~MemoryTransport() override {
    node_->stop();
    fabric_->keep_draining(std::move(node_));
  }

  void start(TransportObserver& observer) override { node_->start(observer); }
  void stop() override { node_->stop(); }

 private:
  std::shared_ptr<memory::MemoryDriver> node_;
  std::shared_ptr<memory::Fabric> fabric_;
};

}  // namespace

MemoryNetwork::MemoryNetwork(Clock now, Defer defer, uint64_t seed)
    : fabric_(std::make_shared<memory::Fabric>(std::move(now), std::move(defer), seed)) {}

std::unique_ptr<Transport> MemoryNetwork::join(TransportOptions options, DeviceCopy device_copy) {
  std::string& address = options.identity.address;
  if (!address.empty()) address = fabric_->free_address(address);
  std::shared_ptr<memory::MemoryDriver> node =
      memory::MemoryDriver::make(*fabric_, std::move(options), std::move(device_copy));
  fabric_->add(node);
  return std::make_unique<MemoryTransport>(std::move(node), fabric_);
}

void MemoryNetwork::partition(const std::string& one, const std::string& other) {
  fabric_->set_partitioned(one, other, true);
  fabric_->set_partitioned(other, one, true);
}

void MemoryNetwork::heal(const std::string& one, const std::string& other) {
  fabric_->set_partitioned(one, other, false);
  fabric_->set_partitioned(other, one, false);
}

void MemoryNetwork::freeze(const std::string& name) {
  if (const auto node = fabric_->find_by_name(name)) node->set_frozen(true);
}

void MemoryNetwork::thaw(const std::string& name) {
  if (const auto node = fabric_->find_by_name(name)) node->set_frozen(false);
}

void MemoryNetwork::crash(const std::string& name) {
  if (const auto node = fabric_->find_by_name(name)) node->crash();
}

void MemoryNetwork::set_delay(Duration one_way) {
  ensure(one_way >= Duration::zero(), "a delay is not negative");
  fabric_->latency = one_way;
}

void MemoryNetwork::set_bandwidth(double bytes_per_s) {
  ensure(bytes_per_s > 0, "a bandwidth is positive");
  fabric_->bytes_per_s = bytes_per_s;
}

void MemoryNetwork::set_bulk_bandwidth(double bytes_per_s) {
  ensure(bytes_per_s > 0, "a bandwidth is positive");
  fabric_->bulk_bytes_per_s = bytes_per_s;
}

void MemoryNetwork::set_tick(Duration tick) {
  ensure(tick > Duration::zero(), "a tick takes time");
  fabric_->tick = tick;
}

void MemoryNetwork::corrupt_next_packet(const std::string& from, const std::string& to) {
  fabric_->corrupt_next_packet(from, to);
}

}  // namespace reprise
