#pragma once

#include "actors/worker/cache/storage.hpp"
#include "actors/worker/transfer/fetch_plan.hpp"
#include "schema/blocks.capnp.h"
#include "transport/bulk_pool.hpp"

namespace reprise {

/// Those of some blocks that a worker has, by index, with their bytes end to end.
struct PackedBlocks {
  std::vector<uint32_t> indices;
  std::vector<uint64_t> checksums;
  Bulk bulk;
};

/// The bytes that came with a `Blocks`, in host memory or in this worker's device memory.
struct BlockPayload {
  /// What the source's checksum must be, if the `nth` block is sound and has this address.
  uint64_t checksum(const BlockAddress& address, size_t nth, size_t page_bytes) const;

  Bulk bulk;
  /// One for each block that is on the device.
  std::vector<uint64_t> digests;
};

/// The part of a worker that moves blocks between its device and a peer's without the host's memory. The
/// asker invites that, and the source may decline; the run is then staged. Nobody waits for room here.
class DirectPath {
 public:
  using Reply = Result<wire::Blocks::Reader>;

  DirectPath(WorkerActor& actor, Storage& storage);

  /// Sets device memory aside for the answer to `fetch`, and says so in it, if that can work.
  Bulk invite(const Source& source, wire::Fetch::Builder fetch);
  /// In the callback of that request, with what `invite` gave. Calls `done` once the cargo can be checked.
  void unpack(const Reply& reply, const Bulk& landing,
              std::function<void(const Reply&, const BlockPayload&)> done);

  /// For the `Fetch` being handled. False, with nothing done, if it must be staged.
  bool pack(wire::Fetch::Reader fetch, std::function<void(const PackedBlocks&)> done);

 private:
  /// Empty if the engine, the link or the room is lacking.
  Bulk allocate(const Address& peer, size_t blocks);

  WorkerActor& actor_;
  Storage& storage_;
  /// Null if the engine has no transfer memory.
  std::shared_ptr<BulkPool> pool_;
};

}  // namespace reprise
