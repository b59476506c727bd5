#include "apps/vllm/mover.hpp"

#include <ranges>
#include <utility>

#include "apps/vllm/tuning.hpp"
#include "schema/codec/blocks_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise::connector {
namespace {

constexpr Flow saving_flow{.call_class = CallClass::batch};

/// Fills what an `Offer` and a `Store` have in common.
void describe(auto out, FormatId format, const Order& order, std::span<const uint32_t> blocks) {
  out.setFormat(std::to_underlying(format));
  wire::write(out.initClaim(), Claim{.until = order.keep_until});
  wire::write_list(out.initBlocks(blocks.size()), blocks, [&](auto label, uint32_t block) {
    wire::write(label, BlockLabel{order.keys[block], order.depth + block});
  });
}

/// Says whether the blocks moved.
bool try_move(Copier& copier, Direction direction, const Order& order, std::span<const uint32_t> blocks,
              std::span<std::byte> bytes) {
  std::vector<uint32_t> slots;
  for (const uint32_t block : blocks) slots.push_back(order.slots[block]);
  try {
    copier.move(direction, slots, bytes);
    return true;
  } catch (const Error& error) {
    log::warn("the connector could not copy blocks: {}", error.what());
    return false;
  }
}

}  // namespace

std::shared_ptr<Transfer> Mover::Line::find(uint64_t number) const {
  const auto found = transfers.find(number);
  return found == transfers.end() ? nullptr : found->second;
}

void Mover::start() {
  saves_.free_runs = tuning::connector_saving_runs;
  loads_.free_runs = tuning::connector_loading_runs;
  watch(role::shard);
  entrance_.set_value(door());
}

void Mover::begin(const std::shared_ptr<Transfer>& transfer) {
  Line& line = transfer->order.is_save ? saves_ : loads_;
  if (line.transfers.size() >= limits::connector_transfers) return;
  const uint64_t number = ++last_number_;
  line.transfers.emplace(number, transfer);
  after(options_.timeout, [&line, number] { line.transfers.erase(number); });
  if (transfer->order.is_save) {
    offer(number, *transfer);
  } else {
    for (uint32_t block = 0; block < transfer->order.keys.size(); ++block) seek(*transfer, block);
  }
  proceed(line);
}

void Mover::proceed(Line& line) {
  for (const auto& [number, transfer] : line.transfers) {
    while (line.free_runs > 0 && transfer->has_queued()) {
      --line.free_runs;
      ++transfer->steps_under_way;
      ShardRun run = *transfer->take_run(options_.run_blocks);
      transfer->order.is_save ? gather(number, transfer, std::move(run)) : fetch(number, *transfer, run);
    }
  }
  std::erase_if(line.transfers, [](const auto& entry) {
    return entry.second->steps_under_way == 0 && !entry.second->has_queued();
  });
}

void Mover::end_run(Line& line, uint64_t number) {
  ++line.free_runs;
  if (const auto transfer = line.find(number)) --transfer->steps_under_way;
  proceed(line);
}

void Mover::offer(uint64_t number, Transfer& save) {
  std::map<Address, std::vector<uint32_t>> shares;
  for (uint32_t block = 0; block < save.order.keys.size(); ++block) {
    for (const Address& shard : shards_.owners(save.order.keys[block], options_.shard_copies))
      shares[shard].push_back(block);
  }
  for (const auto& share : shares) {
    const Address& shard = share.first;
    const std::vector<uint32_t>& blocks = share.second;
    Message question =
        Message::of<wire::Offer>([&](auto out) { describe(out, options_.format, save.order, blocks); });
    question.flow = saving_flow;
    const auto on_reply = [this, number, shard, blocks](const Result<wire::Wanted::Reader>& wanted) {
      const auto live = saves_.find(number);
      if (!live) return;
      for (const auto& block : wire::pick(wanted.value_or(wire::Wanted::Reader()), blocks))
        live->queue(shard, block);
      --live->steps_under_way;
      proceed(saves_);
    };
    ++save.steps_under_way;
    request<wire::Wanted>(shard, std::move(question), options_.timeout, on_reply);
  }
}

void Mover::gather(uint64_t number, const std::shared_ptr<Transfer>& save, ShardRun run) {
  Bulk bulk;
  try {
    bulk = allocate_bulk(run.blocks.size() * options_.block_bytes);
  } catch (const Error&) {
    return after({}, [this, number, shard = run.shard] { abandon_shard(number, shard); });
  }
  copies_.post([this, door = door(), options = options_, number, save, run = std::move(run),
                bulk](Copier& copier) {
    if (!try_move(copier, Direction::gather, save->order, run.blocks, bulk.bytes()))
      return door.post([this, number, shard = run.shard] { abandon_shard(number, shard); });
    std::vector<uint64_t> checksums;
    for (const uint32_t block : run.blocks) {
      const auto bytes = bulk.bytes().subspan(checksums.size() * options.block_bytes, options.block_bytes);
      checksums.push_back(block_checksum({options.format, save->order.keys[block]}, bytes));
    }
    door.post([this, number, run, bulk, checksums] { store(number, run, bulk, checksums); });
  });
}

void Mover::store(uint64_t number, const ShardRun& run, const Bulk& bulk,
                  std::span<const uint64_t> checksums) {
  const auto save = saves_.find(number);
  if (!save) return end_run(saves_, number);
  Message question = Message::of<wire::Store>([&](auto out) {
    describe(out, options_.format, save->order, run.blocks);
    out.setChecksums(kj::arrayPtr(checksums.data(), checksums.size()));
  });
  question.flow = saving_flow;
  question.bulk = bulk;
  const auto on_reply = [this, number, run](const Result<wire::Done::Reader>& done) {
    if (!done) return abandon_shard(number, run.shard);
    if (const auto live = saves_.find(number)) live->stored(run.blocks.size());
    end_run(saves_, number);
  };
  request<wire::Done>(run.shard, std::move(question), options_.timeout, on_reply);
}

void Mover::abandon_shard(uint64_t number, const Address& shard) {
  if (const auto save = saves_.find(number)) save->drop_shard(shard);
  end_run(saves_, number);
}

void Mover::seek(Transfer& load, uint32_t block) const {
  // One more than there are copies, in case a shard has been added since the block was written.
  load.seek(block, shards_.owners(load.order.keys[block], options_.shard_copies + 1));
}

void Mover::fetch(uint64_t number, const Transfer& load, const ShardRun& run) {
  Message question = Message::of<wire::Fetch>([&](auto out) {
    out.setFormat(std::to_underlying(options_.format));
    wire::write_list(out.initKeys(run.blocks.size()), run.blocks,
                     [&](auto key, uint32_t block) { wire::write(key, load.order.keys[block]); });
  });
  request<wire::Blocks>(run.shard, std::move(question), options_.timeout,
                        std::bind_front(&Mover::on_fetched, this, number, run));
}

void Mover::on_fetched(uint64_t number, const ShardRun& run, const Result<wire::Blocks::Reader>& reply) {
  constexpr std::chrono::milliseconds busy_pause{5};
  const auto load = loads_.find(number);
  if (!load) return end_run(loads_, number);
  if (reply) {
    return copies_.post(
        [this, door = door(), options = options_, number, load, run, blocks = message()](Copier& copier) {
          door.post([this, number, run, harvest = scatter(copier, options, load->order, run, blocks)] {
            on_scattered(number, run, harvest);
          });
        });
  }
  if (reply.error().kind() != ErrorKind::overloaded) return on_scattered(number, run, {});
  after(busy_pause, [this, number, run] {
    const auto live = loads_.find(number);
    live ? fetch(number, *live, run) : end_run(loads_, number);
  });
}

Mover::Harvest Mover::scatter(Copier& copier, const MoverOptions& options, const Order& order,
                              const ShardRun& run, const Message& reply) {
  const auto found = reply.as<wire::Blocks>().getFound();
  const std::span<std::byte> bytes = reply.bulk.is_on_device() ? std::span<std::byte>() : reply.bulk.bytes();
  const size_t block_bytes = options.block_bytes;
  if (found.size() > run.blocks.size() || bytes.size() != found.size() * block_bytes) return {};

  // The sound blocks are closed up, so that they move in one piece.
  Harvest harvest;
  for (unsigned nth = 0; nth < found.size() && found[nth].getIndex() < run.blocks.size(); ++nth) {
    const uint32_t block = run.blocks[found[nth].getIndex()];
    const auto its_bytes = bytes.subspan(nth * block_bytes, block_bytes);
    if (block_checksum({options.format, order.keys[block]}, its_bytes) != found[nth].getChecksum()) {
      harvest.damaged.push_back(order.keys[block]);
      continue;
    }
    if (!harvest.damaged.empty()) std::ranges::copy(its_bytes, &bytes[harvest.placed.size() * block_bytes]);
    harvest.placed.push_back(block);
  }
  const auto sound = bytes.first(harvest.placed.size() * block_bytes);
  if (!sound.empty() && !try_move(copier, Direction::scatter, order, harvest.placed, sound))
    harvest.placed.clear();
  return harvest;
}

void Mover::on_scattered(uint64_t number, const ShardRun& run, const Harvest& harvest) {
  if (!harvest.damaged.empty()) {
    log::warn("the connector fetched {} damaged blocks from a shard", harvest.damaged.size());
    send(run.shard, Message::of<wire::Suspect>([&](auto out) {
           out.setFormat(std::to_underlying(options_.format));
           wire::write(out.initKeys(harvest.damaged.size()), harvest.damaged);
         }));
  }
  if (const auto load = loads_.find(number)) {
    for (const uint32_t block : harvest.placed) load->arrived(block);
    for (const uint32_t block : run.blocks) {
      if (!load->has_arrived(block)) seek(*load, block);
    }
  }
  end_run(loads_, number);
}

}  // namespace reprise::connector
