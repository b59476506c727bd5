#include "transport/memory/fabric.hpp"

#include <fmt/format.h>

#include "schema/error.hpp"
#include "transport/host_port.hpp"
#include "transport/memory/memory_driver.hpp"

namespace reprise::memory {
namespace {

/// The only name that this network resolves is `localhost`.
std::string resolved(const std::string& address) {
  HostPort where = HostPort::parse(address);
  if (where.host == "localhost") where.host = "127.0.0.1";
  return where.text();
}

}  // namespace

Fabric::Fabric(MemoryNetwork::Clock now, MemoryNetwork::Defer defer, uint64_t seed)
    : now_(std::move(now)), defer_(std::move(defer)), random_(seed) {}

void Fabric::after(Duration delay, Action action) {
  defer_(delay, [weak = weak_from_this(), action = std::move(action)] {
    if (const std::shared_ptr<Fabric> alive = weak.lock()) action();
  });
}

void Fabric::transmit(const std::string& from, const std::string& to, Traffic traffic, size_t bytes,
                      Action arrive) {
  Path& path = paths_[{from, to, traffic}];
  const Time now = now_();
  const Duration jitter(random_() % static_cast<uint64_t>(latency.count() / 4 + 1));
  path.last_arrival = std::max(path.last_arrival, reserve(path, from, to, traffic, bytes) + latency + jitter);
  path.in_flight.push_back(std::move(arrive));
  deliver_after(path.last_arrival - now, path, 1);
}

Time Fabric::reserve(Path& path, const std::string& from, const std::string& to, Traffic traffic,
                     size_t bytes) {
  const auto occupy = [&](Time& free_at, double rate) {
    const Seconds sending(static_cast<double>(bytes) / rate);
    return free_at = std::max(free_at, now_()) + std::chrono::duration_cast<Duration>(sending);
  };
  if (traffic == Traffic::packets || !bulk_bytes_per_s) return occupy(path.free_at, bytes_per_s);
  return std::max(occupy(send_free_at_[from], *bulk_bytes_per_s),
                  occupy(receive_free_at_[to], *bulk_bytes_per_s));
}

void Fabric::deliver_after(Duration delay, Path& path, size_t newly_due) {
  after(delay, [&path, newly_due] {
    path.due += newly_due;
    while (path.due > 0 && !path.is_partitioned) {
      const Action arrive = std::move(path.in_flight.front());
      path.in_flight.pop_front();
      --path.due;
      arrive();
    }
  });
}

void Fabric::set_partitioned(const std::string& from, const std::string& to, bool is_partitioned) {
  for (const Traffic traffic : {Traffic::packets, Traffic::bulk}) {
    Path& path = paths_[{from, to, traffic}];
    path.is_partitioned = is_partitioned;
    if (!is_partitioned) deliver_after(latency, path, 0);
  }
}

std::string Fabric::free_address(const std::string& wanted) {
  HostPort where = HostPort::parse(wanted);
  if (where.port == 0) {
    where.port = ++last_port_;
    while (listener_at(where.text())) where.port = ++last_port_;
  }
  if (listener_at(where.text())) {
    throw Error::invalid(fmt::format("cannot listen on {}: the port is in use", where.text()));
  }
  return where.text();
}

void Fabric::add(const std::shared_ptr<MemoryDriver>& node) {
  const NodeIdentity& identity = node->commands()->options().identity;
  by_name_[identity.name] = node;
  if (!identity.address.empty()) by_address_[resolved(identity.address)] = node;
}

void Fabric::keep_draining(std::shared_ptr<MemoryDriver> node) {
  draining_.push_back(std::move(node));
  std::erase_if(draining_, [](const std::shared_ptr<MemoryDriver>& held) { return held->has_ended(); });
}

std::shared_ptr<MemoryDriver> Fabric::listener_at(const std::string& address) const {
  const auto found = by_address_.find(resolved(address));
  const std::shared_ptr<MemoryDriver> node = found == by_address_.end() ? nullptr : found->second.lock();
  return node && node->is_listening() ? node : nullptr;
}

std::shared_ptr<MemoryDriver> Fabric::find_by_name(const std::string& name) const {
  const auto found = by_name_.find(name);
  ensure(found != by_name_.end(), "a fault names a node that has joined");
  return found->second.lock();
}

}  // namespace reprise::memory
