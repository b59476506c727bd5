#include "apps/sim/faults/cluster.hpp"

#include <algorithm>

#include "actors/kv/tuning.hpp"
#include "actors/router/placement/baseline_policies.hpp"
#include "actors/router/placement/least_cost.hpp"
#include "actors/router/router.hpp"
#include "actors/shard/memory_disk.hpp"
#include "actors/shard/shard.hpp"
#include "actors/worker/worker.hpp"
#include "apps/sim/plain_model.hpp"
#include "schema/blocks.capnp.h"

namespace reprise::sim::faults {

/// A shard writes a block to its disk from its own RAM, so a disk can reach that too.
class FragileDisk : public MemoryDisk {
 public:
  using MemoryDisk::MemoryDisk;

  void write(Block block, std::function<void(Outcome)> done) override {
    last_bytes_.emplace_back(std::shared_ptr<const std::byte>(block.memory, &block.bytes().back()));
    MemoryDisk::write(std::move(block), std::move(done));
  }

  /// Says whether the shard had any block there.
  bool damage_ram() {
    std::erase_if(last_bytes_, [](const auto& byte) { return byte.expired(); });
    for (const auto& byte : last_bytes_) *std::const_pointer_cast<std::byte>(byte.lock()) ^= std::byte{1};
    return !last_bytes_.empty();
  }

 private:
  std::vector<std::weak_ptr<const std::byte>> last_bytes_;
};

namespace {

constexpr std::chrono::microseconds usual_delay{200};

/// Carries out the faults that befall single messages.
class Saboteur : public Tap {
 public:
  Saboteur(NodeIdentity node, const Conditions& conditions, Counts<Fault>& faults)
      : node_(std::move(node)), conditions_(conditions), faults_(faults) {}

  bool on_sending(const Address& /*receiver*/, Message& message) override {
    if (message.is<wire::BlockEvent>()) return !strikes(Fault::lost_event);
    if (!message.bulk || !strikes(Fault::damage_in_transit)) return true;
    const Bulk sound = std::exchange(message.bulk, Bulk::on_heap(message.bulk.bytes().size()));
    std::ranges::copy(sound.bytes(), message.bulk.bytes().begin());
    message.bulk.bytes().back() ^= std::byte{1};
    return true;
  }

 private:
  /// Two times in three, while it is in force.
  bool strikes(Fault fault) {
    if (!conditions_.has(fault, node_.name) || stable_hash(++draws_, std::to_underlying(node_.id)) % 3 == 0)
      return false;
    ++faults_[fault];
    return true;
  }

  NodeIdentity node_;
  const Conditions& conditions_;
  Counts<Fault>& faults_;
  uint64_t draws_ = 0;
};

}  // namespace

Cluster::Cluster(uint64_t seed, const Shape& shape, Bug bug, Journal& journal)
    : shape_(shape),
      bug_(bug),
      journal_(journal),
      conditions_(shape),
      world_(seed, [this](std::unique_ptr<Transport> transport) { return tap(std::move(transport)); }) {
  world_.network.set_delay(usual_delay);
  const size_t disk_bytes = shape.disk_blocks * timed_page_bytes(shape.engine.block_tokens);
  for (const std::string& shard : shape.shards)
    disks_[shard] = disk_bytes == 0 ? nullptr : std::make_shared<FragileDisk>(disk_bytes, world_.defer());
  for (const std::string& node : shape.nodes()) start(node);
}

std::unique_ptr<Transport> Cluster::tap(std::unique_ptr<Transport> transport) {
  const NodeIdentity& node = transport->identity();
  std::vector<std::unique_ptr<Tap>> taps;
  taps.push_back(make_witness(node.name, world_.scheduler, journal_.recoveries, traces_));
  taps.push_back(std::make_unique<Saboteur>(node, conditions_, journal_.faults));
  taps.push_back(make_buggy_tap(bug_));
  return tapped(std::move(transport), std::move(taps));
}

void Cluster::start(const std::string& node) {
  std::vector<ChildSpec> charges;
  if (node != front) {
    const std::string_view role = role_of(node);
    charges.push_back({{std::string(role), node, role == role::worker ? plain_model::name : ""},
                       [this, node] { return make_actor(node); }});
    awaited_.insert(node);
  }
  world_.start(node, std::move(charges), shape_.nodes());
}

std::string_view Cluster::role_of(const std::string& node) const {
  if (std::ranges::contains(shape_.routers, node)) return role::router;
  return std::ranges::contains(shape_.workers, node) ? role::worker : role::shard;
}

std::unique_ptr<Actor> Cluster::make_actor(const std::string& node) {
  if (awaited_.erase(node) == 0) journal_.breach(now(), Promise::no_actor_fails, node + " ended by itself");
  if (role_of(node) == role::worker) {
    WorkerOptions options = shape_.worker;
    if (shape_.has_prefiller)
      options.role = node == shape_.workers.front() ? WorkerRole::prefill : WorkerRole::decode;
    return make_worker(make_buggy_engine(bug_, make_timed_engine(shape_.engine, world_.defer())), options);
  }
  if (role_of(node) == role::shard) {
    const size_t block_bytes = timed_page_bytes(shape_.engine.block_tokens) + tuning::shard_bookkeeping_bytes;
    return make_shard(shape_.ram_blocks * block_bytes, disks_.at(node));
  }
  return make_router([this] {
    auto policy = shape_.routes_round_robin ? make_round_robin(true) : std::make_unique<LeastCost>();
    return probed(make_buggy_policy(bug_, std::move(policy)), sightings_);
  });
}

std::unique_ptr<Inspector> Cluster::make_inspector() {
  return std::make_unique<Inspector>(shape_, traces_, sightings_, journal_);
}

bool Cluster::strike(const ScheduledFault& mishap) {
  if (conditions_.has(Fault::kill, mishap.node) || conditions_.has(mishap.fault, mishap.node)) return false;
  journal_.note(now(), "FAULT " + mishap.describe());
  conditions_.begin(mishap, now());
  if (inflict(mishap)) ++journal_.faults[mishap.fault];
  return true;
}

bool Cluster::inflict(const ScheduledFault& mishap) {
  const std::string& node = mishap.node;
  FragileDisk* const disk = disks_.contains(node) ? disks_.at(node).get() : nullptr;
  switch (mishap.fault) {
    case Fault::kill:
      world_.kill(node);
      if (disk != nullptr) disk->crash();
      return true;
    case Fault::actor_crash:
      return crash_actor(node);
    case Fault::freeze:
      world_.network.freeze(node);
      return true;
    case Fault::isolation:
    case Fault::cut_link:
      lay_cuts();
      return true;
    case Fault::delay:
      world_.network.set_delay(mishap.delay);
      return true;
    case Fault::malformed_packet:
      world_.network.corrupt_next_packet(node, mishap.peer);
      return true;
    case Fault::lost_event:
    case Fault::damage_in_transit:
      return false;  // The saboteur counts each message.
    case Fault::damage_in_ram:
      return disks_.at(node)->damage_ram();
    case Fault::damage_on_disk:
      disks_.at(node)->flip_a_byte_of_each_block();
      return !disks_.at(node)->files.empty();
    case Fault::stalled_disk:
      disks_.at(node)->stall();
      return true;
    case Fault::full_disk:
      disks_.at(node)->write_outcome = Disk::Outcome::exhausted;
      return true;
  }
  return false;
}

bool Cluster::crash_actor(const std::string& node) {
  Runtime& runtime = world_.node(node);
  const std::vector<Member> members = runtime.members(role_of(node));
  const auto own = std::ranges::find(members, node, &Member::name);
  if (own == members.end() || !awaited_.insert(node).second) return false;
  runtime.stop(own->address);
  return true;
}

void Cluster::heal(const ScheduledFault& mishap) {
  if (mishap.length > Duration::zero()) journal_.note(now(), "HEALED " + mishap.describe());
  conditions_.end(mishap, now());
  if (mishap.fault == Fault::kill) start(mishap.node);
  if (mishap.fault == Fault::freeze) world_.network.thaw(mishap.node);
  if (mishap.fault == Fault::isolation || mishap.fault == Fault::cut_link) lay_cuts();
  if (mishap.fault == Fault::delay) world_.network.set_delay(usual_delay);
  if (mishap.fault == Fault::stalled_disk) disks_.at(mishap.node)->resume();
  if (mishap.fault == Fault::full_disk) disks_.at(mishap.node)->write_outcome = Disk::Outcome::done;
}

void Cluster::lay_cuts() {
  const std::vector<std::string> nodes = shape_.nodes();
  for (const std::string& one : nodes) {
    for (const std::string& other : nodes) {
      if (one < other)
        conditions_.is_cut(one, other) ? world_.network.partition(one, other)
                                       : world_.network.heal(one, other);
    }
  }
}

}  // namespace reprise::sim::faults
