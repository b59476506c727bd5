#include "apps/vllm/mover.hpp"

#include <utility>

#include "apps/vllm/tuning.hpp"
#include "schema/codec/blocks_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise::connector {
namespace {

constexpr Flow save_flow{.call_class = CallClass::batch};

/// Fills what an `Offer` and a `Store` have in common.
void describe(auto out, FormatId format, const TransferSpec& spec, std::span<const uint32_t> blocks) {
  out.setFormat(std::to_underlying(format));
  wire::write(out.initClaim(), Claim{.until = spec.keep_until});
  wire::write_list(out.initBlocks(blocks.size()), blocks, [&](auto label, uint32_t block) {
    wire::write(label, BlockLabel{spec.keys[block], spec.depth + block});
  });
}

/// Says whether the blocks moved.
bool try_move(Copier& copier, Direction direction, const TransferSpec& spec, std::span<const uint32_t> blocks,
              std::span<std::byte> bytes) {
  std::vector<uint32_t> slots;
  for (const uint32_t block : blocks) slots.push_back(spec.slots[block]);
  try {
    copier.move(direction, slots, bytes);
    return true;
  } catch (const Error& error) {
    log::warn("the connector could not copy blocks: {}", error.what());
    return false;
  }
}

}  // namespace

std::shared_ptr<Transfer> BlockMover::TransferQueue::find(uint64_t number) const {
  const auto found = transfers.find(number);
  return found == transfers.end() ? nullptr : found->second;
}

void BlockMover::start() {
  saves_.free_runs = tuning::connector_saving_runs;
  loads_.free_runs = tuning::connector_loading_runs;
  watch(role::shard);
  started_.set_value(door());
}

void BlockMover::begin(const std::shared_ptr<Transfer>& transfer) {
  TransferQueue& queue = transfer->spec.is_save ? saves_ : loads_;
  if (queue.transfers.size() >= limits::connector_transfers) return;
  const uint64_t number = ++last_number_;
  queue.transfers.emplace(number, transfer);
  after(options_.timeout, [&queue, number] { queue.transfers.erase(number); });
  if (transfer->spec.is_save) {
    offer(number, *transfer);
  } else {
    for (uint32_t block = 0; block < transfer->spec.keys.size(); ++block) queue_fetch(*transfer, block);
  }
  start_runs(queue);
}

void BlockMover::start_runs(TransferQueue& queue) {
  for (const auto& [number, transfer] : queue.transfers) {
    while (queue.free_runs > 0 && transfer->has_queued()) {
      --queue.free_runs;
      ++transfer->pending_steps;
      ShardRun run = transfer->take_run(options_.run_blocks);
      transfer->spec.is_save ? gather(number, transfer, std::move(run)) : fetch(number, *transfer, run);
    }
  }
  std::erase_if(queue.transfers, [](const auto& entry) {
    return entry.second->pending_steps == 0 && !entry.second->has_queued();
  });
}

void BlockMover::end_run(TransferQueue& queue, uint64_t number) {
  ++queue.free_runs;
  if (const auto transfer = queue.find(number)) --transfer->pending_steps;
  start_runs(queue);
}

void BlockMover::offer(uint64_t number, Transfer& save) {
  std::map<Address, std::vector<uint32_t>> blocks_by_shard;
  for (uint32_t block = 0; block < save.spec.keys.size(); ++block) {
    for (const Address& shard : shards_.owners(save.spec.keys[block], options_.shard_copies))
      blocks_by_shard[shard].push_back(block);
  }
  for (const auto& entry : blocks_by_shard) {
    const Address& shard = entry.first;
    const std::vector<uint32_t>& blocks = entry.second;
    Message query =
        Message::of<wire::Offer>([&](auto out) { describe(out, options_.format, save.spec, blocks); });
    query.flow = save_flow;
    const auto on_reply = [this, number, shard, blocks](const Result<wire::Wanted::Reader>& wanted) {
      const auto live = saves_.find(number);
      if (!live) return;
      for (const auto& block : wire::pick(wanted.value_or(wire::Wanted::Reader()), blocks))
        live->queue(shard, block);
      --live->pending_steps;
      start_runs(saves_);
    };
    ++save.pending_steps;
    request<wire::Wanted>(shard, std::move(query), options_.timeout, on_reply);
  }
}

void BlockMover::gather(uint64_t number, const std::shared_ptr<Transfer>& save, ShardRun run) {
  Bulk bulk;
  try {
    bulk = allocate_bulk(run.blocks.size() * options_.block_bytes);
  } catch (const Error&) {
    return after({}, [this, number, shard = run.shard] { abandon_shard(number, shard); });
  }
  copy_thread_.post([this, door = door(), &copier = copier_, options = options_, number, save,
                     run = std::move(run), bulk] {
    if (!try_move(copier, Direction::gather, save->spec, run.blocks, bulk.bytes()))
      return door.post([this, number, shard = run.shard] { abandon_shard(number, shard); });
    std::vector<uint64_t> checksums;
    for (const uint32_t block : run.blocks) {
      const auto bytes = bulk.bytes().subspan(checksums.size() * options.block_bytes, options.block_bytes);
      checksums.push_back(block_checksum({options.format, save->spec.keys[block]}, bytes));
    }
    door.post([this, number, run, bulk, checksums] { store(number, run, bulk, checksums); });
  });
}

void BlockMover::store(uint64_t number, const ShardRun& run, const Bulk& bulk,
                       std::span<const uint64_t> checksums) {
  const auto save = saves_.find(number);
  if (!save) return end_run(saves_, number);
  Message query = Message::of<wire::Store>([&](auto out) {
    describe(out, options_.format, save->spec, run.blocks);
    out.setChecksums(kj::arrayPtr(checksums.data(), checksums.size()));
  });
  query.flow = save_flow;
  query.bulk = bulk;
  const auto on_reply = [this, number, run](const Result<wire::Done::Reader>& done) {
    if (!done) return abandon_shard(number, run.shard);
    if (const auto live = saves_.find(number)) live->stored(run.blocks.size());
    end_run(saves_, number);
  };
  request<wire::Done>(run.shard, std::move(query), options_.timeout, on_reply);
}

void BlockMover::abandon_shard(uint64_t number, const Address& shard) {
  if (const auto save = saves_.find(number)) save->drop_shard(shard);
  end_run(saves_, number);
}

void BlockMover::queue_fetch(Transfer& load, uint32_t block) const {
  // One more than there are copies, in case a shard has been added since the block was written.
  load.queue_fetch(block, shards_.owners(load.spec.keys[block], options_.shard_copies + 1));
}

void BlockMover::fetch(uint64_t number, const Transfer& load, const ShardRun& run) {
  Message query = Message::of<wire::Fetch>([&](auto out) {
    out.setFormat(std::to_underlying(options_.format));
    wire::write_list(out.initKeys(run.blocks.size()), run.blocks,
                     [&](auto key, uint32_t block) { wire::write(key, load.spec.keys[block]); });
  });
  request<wire::Blocks>(run.shard, std::move(query), options_.timeout,
                        std::bind_front(&BlockMover::on_fetched, this, number, run));
}

void BlockMover::on_fetched(uint64_t number, const ShardRun& run, const Result<wire::Blocks::Reader>& reply) {
  constexpr std::chrono::milliseconds overload_backoff{5};
  const auto load = loads_.find(number);
  if (!load) return end_run(loads_, number);
  if (reply) {
    return copy_thread_.post(
        [this, door = door(), &copier = copier_, options = options_, number, load, run, blocks = message()] {
          door.post([this, number, run, result = scatter(copier, options, load->spec, run, blocks)] {
            on_scattered(number, run, result);
          });
        });
  }
  if (reply.error().kind() != ErrorKind::overloaded) return on_scattered(number, run, {});
  after(overload_backoff, [this, number, run] {
    const auto live = loads_.find(number);
    live ? fetch(number, *live, run) : end_run(loads_, number);
  });
}

BlockMover::ScatterResult BlockMover::scatter(Copier& copier, const MoverOptions& options,
                                              const TransferSpec& spec, const ShardRun& run,
                                              const Message& reply) {
  const auto found = reply.as<wire::Blocks>().getFound();
  const std::span<std::byte> bytes = reply.bulk.is_on_device() ? std::span<std::byte>() : reply.bulk.bytes();
  const size_t block_bytes = options.block_bytes;
  if (found.size() > run.blocks.size() || bytes.size() != found.size() * block_bytes) return {};

  // The valid blocks are compacted, so that they move in one copy.
  ScatterResult result;
  for (unsigned nth = 0; nth < found.size() && found[nth].getIndex() < run.blocks.size(); ++nth) {
    const uint32_t block = run.blocks[found[nth].getIndex()];
    const auto its_bytes = bytes.subspan(nth * block_bytes, block_bytes);
    if (block_checksum({options.format, spec.keys[block]}, its_bytes) != found[nth].getChecksum()) {
      result.damaged.push_back(spec.keys[block]);
      continue;
    }
    if (!result.damaged.empty()) std::ranges::copy(its_bytes, &bytes[result.placed.size() * block_bytes]);
    result.placed.push_back(block);
  }
  const auto valid = bytes.first(result.placed.size() * block_bytes);
  if (!valid.empty() && !try_move(copier, Direction::scatter, spec, result.placed, valid))
    result.placed.clear();
  return result;
}

void BlockMover::on_scattered(uint64_t number, const ShardRun& run, const ScatterResult& result) {
  if (!result.damaged.empty()) {
    log::warn("the connector fetched {} damaged blocks from a shard", result.damaged.size());
    send(run.shard, Message::of<wire::Suspect>([&](auto out) {
           out.setFormat(std::to_underlying(options_.format));
           wire::write(out.initKeys(result.damaged.size()), result.damaged);
         }));
  }
  if (const auto load = loads_.find(number)) {
    for (const uint32_t block : result.placed) load->arrived(block);
    for (const uint32_t block : run.blocks) {
      if (!load->has_arrived(block)) queue_fetch(*load, block);
    }
  }
  end_run(loads_, number);
}

}  // namespace reprise::connector
