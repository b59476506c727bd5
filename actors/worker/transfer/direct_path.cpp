#include "actors/worker/transfer/direct_path.hpp"

#include <ranges>
#include <utility>

#include "schema/codec/blocks_wire.hpp"

namespace reprise {
namespace {

/// An engine's digest knows nothing of the block's address, which this adds.
uint64_t checksum_of_digest(const BlockAddress& address, uint64_t digest) {
  return block_checksum(address, std::as_bytes(std::span(&digest, 1)));
}

}  // namespace

uint64_t BlockPayload::checksum(const BlockAddress& address, size_t nth, size_t page_bytes) const {
  if (bulk.is_on_device()) return checksum_of_digest(address, digests.at(nth));
  return block_checksum(address, bulk.bytes().subspan(nth * page_bytes, page_bytes));
}

DirectPath::DirectPath(WorkerActor& actor, WorkerCache& cache) : actor_(actor), cache_(cache) {
  if (DeviceTransfers* transfers = cache.engine->device_transfers()) {
    const auto [owner, addresses] = transfers->memory();
    pool_ = std::make_shared<BulkPool>(Bulk(owner, addresses, Bulk::Place::device));
  }
}

Bulk DirectPath::allocate(const Address& peer, size_t blocks) {
  if (!pool_ || blocks == 0 || !actor_.carries_device_memory(peer)) return {};
  return pool_->try_allocate(blocks * cache_.info.page_bytes);
}

Bulk DirectPath::offer_receive_buffer(const Source& source, wire::Fetch::Builder fetch) {
  if (source.tier != Tier::peer) return {};
  Bulk receive_buffer = allocate(source.holder, fetch.getKeys().size());
  if (receive_buffer) {
    fetch.setDirect(true);
    fetch.setLanding(std::to_underlying(actor_.expect_bulk(receive_buffer)));
  }
  return receive_buffer;
}

void DirectPath::unpack(const Reply& reply, const Bulk& receive_buffer,
                        std::function<void(const Reply&, const BlockPayload&)> done) {
  const Bulk arrived = reply ? actor_.message().bulk : Bulk();
  if (!arrived.is_on_device()) return done(reply, {arrived});
  const size_t blocks = std::min(arrived.size(), receive_buffer.size()) / cache_.info.page_bytes;
  if (blocks == 0) return done(reply, {});

  // From another node, `arrived` is the receive buffer itself. From this one, it is still in the source's
  // memory.
  const auto payload = std::make_shared<BlockPayload>(receive_buffer.first(blocks * cache_.info.page_bytes),
                                                      std::vector<uint64_t>(blocks));
  auto finish = actor_.in_actor_turn([answer = actor_.message(), payload, done = std::move(done)] {
    done(answer.as<wire::Blocks>(), *payload);
  });
  cache_.engine->device_transfers()->receive(arrived.addresses().data(), payload->bulk.addresses(),
                                             payload->digests, std::move(finish));
}

bool DirectPath::pack(wire::Fetch::Reader fetch, std::function<void(const PackedBlocks&)> done) {
  if (!fetch.getDirect()) return false;
  const std::vector<BlockKey> keys = wire::read(fetch.getKeys());
  const auto packed = std::make_shared<PackedBlocks>();
  std::vector<Page> pages;
  for (uint32_t index = 0; index < keys.size(); ++index) {
    if (const std::optional<Page> page = cache_.pool.find(keys[index])) {
      packed->indices.push_back(index);
      pages.push_back(*page);
    } else if (cache_.host.find(keys[index]) != nullptr) {
      return false;
    }
  }
  packed->bulk = allocate(actor_.message().sender, pages.size());
  if (!packed->bulk) return false;
  packed->bulk.set_receive_buffer(ReceiveBufferId{fetch.getLanding()});

  for (const Page page : pages) cache_.pool.begin_copy(page);
  const auto digests = std::make_shared<std::vector<uint64_t>>(pages.size());
  auto finish = actor_.in_actor_turn([this, keys, pages, packed, digests, done = std::move(done)] {
    for (const Page page : pages) cache_.pool.end_copy(page);
    for (const auto& [index, digest] : std::views::zip(packed->indices, *digests))
      packed->checksums.push_back(checksum_of_digest({cache_.info.format, keys[index]}, digest));
    done(*packed);
  });
  cache_.engine->device_transfers()->gather(pages, packed->bulk.addresses(), *digests, std::move(finish));
  return true;
}

}  // namespace reprise
