#pragma once

#include "actors/worker/cache/worker_cache.hpp"
#include "actors/worker/transfer/fetch_plan.hpp"
#include "schema/blocks.capnp.h"
#include "transport/bulk_pool.hpp"

namespace reprise {

/// The requested blocks that a worker has, by index, with their bytes end to end.
struct PackedBlocks {
  std::vector<uint32_t> indices;
  std::vector<uint64_t> checksums;
  Bulk bulk;
};

/// The bytes that came with a `Blocks`, in host memory or in this worker's device memory.
struct BlockPayload {
  /// The checksum of the `nth` block under this address, to compare with the source's.
  uint64_t checksum(const BlockAddress& address, size_t nth, size_t page_bytes) const;

  Bulk bulk;
  /// One for each block that is on the device.
  std::vector<uint64_t> digests;
};

/// Transfers blocks directly between this worker's device and a peer's. The requester offers a receive
/// buffer, and the source may decline; the run is then staged through host memory. Nothing waits for buffer
/// space here.
class DirectPath {
 public:
  using Reply = Result<wire::Blocks::Reader>;

  DirectPath(WorkerActor& actor, WorkerCache& cache);

  /// Allocates a receive buffer on the device for the reply to `fetch`, and names it there, if a direct
  /// transfer is possible.
  Bulk offer_receive_buffer(const Source& source, wire::Fetch::Builder fetch);
  /// Call it in that request's callback, with the receive buffer. Calls `done` once the payload can be
  /// checked.
  void unpack(const Reply& reply, const Bulk& receive_buffer,
              std::function<void(const Reply&, const BlockPayload&)> done);

  /// Answers the `Fetch` being handled. False, with nothing done, if it must be staged.
  bool pack(wire::Fetch::Reader fetch, std::function<void(const PackedBlocks&)> done);

 private:
  /// Empty if the engine, the link or the room is lacking.
  Bulk allocate(const Address& peer, size_t blocks);

  WorkerActor& actor_;
  WorkerCache& cache_;
  /// Null if the engine has no transfer memory.
  std::shared_ptr<BulkPool> pool_;
};

}  // namespace reprise
