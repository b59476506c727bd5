#include "actors/worker/transfer/exporter.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/codec/blocks_wire.hpp"
#include "schema/limits.hpp"

namespace reprise {

void Exporter::serve(wire::Fetch::Reader fetch) {
  storage_.check_format(FormatId{fetch.getFormat()});
  if (fetch.getKeys().size() > storage_.run_blocks())
    throw Error::invalid("a fetch is for one run of blocks at most");
  const auto answer = [this, question = actor_.message()](const PackedBlocks& parcel) {
    Message blocks = Message::of<wire::Blocks>([&](auto out) {
      auto found = out.initFound(parcel.indices.size());
      for (unsigned block = 0; block < found.size(); ++block) {
        found[block].setIndex(parcel.indices[block]);
        found[block].setTier(wire::Tier::PEER);
        found[block].setChecksum(parcel.checksums[block]);
      }
    });
    blocks.bulk = parcel.bulk;
    actor_.reply(question, std::move(blocks));
  };
  if (!direct_path_.pack(fetch, answer)) pack(wire::read(fetch.getKeys()), answer);
}

void Exporter::pack(std::span<const BlockKey> keys, std::function<void(const PackedBlocks&)> done) {
  const size_t page_bytes = storage_.info.page_bytes;
  const auto parcel = std::make_shared<PackedBlocks>();
  std::vector<BlockAddress> present;
  for (uint32_t index = 0; index < keys.size(); ++index) {
    if (!storage_.pool.find(keys[index]) && storage_.host.find(keys[index]) == nullptr) continue;
    parcel->indices.push_back(index);
    present.push_back({storage_.info.format, keys[index]});
  }
  if (present.empty()) return done(*parcel);

  parcel->bulk = actor_.allocate_bulk(present.size() * page_bytes);
  const auto part = [parcel, page_bytes](size_t block) {
    return parcel->bulk.bytes().subspan(block * page_bytes, page_bytes);
  };
  std::vector<PageCopy> copies;
  for (size_t block = 0; block < present.size(); ++block) {
    if (const std::optional<Page> page = storage_.pool.find(present[block].key)) {
      storage_.pool.lend(*page);
      copies.push_back({*page, part(block).data()});
    } else {
      std::copy_n(storage_.host.find(present[block].key), page_bytes, part(block).data());
    }
  }
  auto finish = actor_.then([this, copies, parcel, done = std::move(done)] {
    for (const PageCopy& copy : copies) storage_.pool.take_back(copy.page);
    done(*parcel);
  });
  // On the thread that copied, while the bytes are in its cache.
  auto sum = [parcel, part, present = std::move(present), finish = std::move(finish)] {
    for (size_t block = 0; block < present.size(); ++block)
      parcel->checksums.push_back(block_checksum(present[block], part(block)));
    finish();
  };
  storage_.engine->read_pages(std::move(copies), std::move(sum));
}

void Exporter::offer_to_shards(const UsedBlocks& used) {
  line_up_for_shards(used, limits::queued_offers);
}

void Exporter::bequeath(const UsedBlocks& used, const std::optional<Address>& peer) {
  constexpr size_t no_limit = std::numeric_limits<size_t>::max();
  if (peer) line_up(*peer, {used.flow, used.claim, {used.labels.begin(), used.labels.end()}}, no_limit);
  line_up_for_shards(used, no_limit);
}

void Exporter::line_up_for_shards(const UsedBlocks& used, size_t most_offers) {
  if (storage_.shards.empty()) return;
  for (const auto& [shard, labels] : storage_.shards.divide(used.labels, storage_.options.shard_copies))
    line_up(shard, {used.flow, used.claim, {labels.begin(), labels.end()}}, most_offers);
}

void Exporter::line_up(const Address& shard, Offer offer, size_t most_offers) {
  offer.flow.call_class = CallClass::batch;
  std::deque<Offer>& line = offers_[shard];
  line.push_back(std::move(offer));
  if (line.size() == 1) propose(shard);
  if (line.size() <= most_offers) return;
  const auto least = std::ranges::min_element(line | std::views::drop(1), {},
                                              [](const Offer& queued) { return queued.claim.until; });
  shed_blocks_ += least->blocks.size();
  line.erase(least);
}

void Exporter::propose(const Address& shard) {
  const Offer& offer = offers_.at(shard).front();
  Message question = Message::of<wire::Offer>([&](auto out) {
    wire::write(out, storage_.info.format, offer.claim, offer.blocks | std::ranges::to<std::vector>());
  });
  question.flow = offer.flow;
  const auto on_reply = [this, shard](const Result<wire::Wanted::Reader>& wanted) {
    if (!wanted) return conclude(shard);
    std::deque<BlockLabel>& blocks = offers_.at(shard).front().blocks;
    blocks = wire::pick(*wanted, blocks);
    store_run(shard);
  };
  actor_.request<wire::Wanted>(shard, std::move(question), limits::block_fetch_wait, on_reply);
}

void Exporter::store_run(const Address& shard) {
  std::deque<BlockLabel>& blocks = offers_.at(shard).front().blocks;
  const auto run = blocks | std::views::take(storage_.run_blocks()) | std::ranges::to<std::vector>();
  if (run.empty()) return conclude(shard);
  try {
    pack(run | std::views::transform(&BlockLabel::key) | std::ranges::to<std::vector>(),
         [this, shard, run](const PackedBlocks& parcel) { send_run(shard, run, parcel); });
  } catch (const Error&) {
    conclude(shard);  // Other transfers need the bulk memory.
  }
}

void Exporter::send_run(const Address& shard, const std::vector<BlockLabel>& run,
                        const PackedBlocks& parcel) {
  Offer& offer = offers_.at(shard).front();
  offer.blocks.erase(offer.blocks.begin(), offer.blocks.begin() + std::ssize(run));
  shed_blocks_ += run.size() - parcel.indices.size();
  if (parcel.indices.empty()) return actor_.after({}, [this, shard] { store_run(shard); });

  const auto labels = parcel.indices | std::views::transform([&](uint32_t index) { return run[index]; }) |
                      std::ranges::to<std::vector>();
  Message store = Message::of<wire::Store>(
      [&](auto out) { wire::write(out, storage_.info.format, offer.claim, labels, parcel.checksums); });
  store.flow = offer.flow;
  store.bulk = parcel.bulk;
  const auto on_reply = [this, shard,
                         blocks = parcel.indices.size()](const Result<wire::Done::Reader>& done) {
    (done ? saved_blocks_ : shed_blocks_) += blocks;
    done ? store_run(shard) : conclude(shard);
  };
  actor_.request<wire::Done>(shard, std::move(store), limits::block_fetch_wait, on_reply);
}

void Exporter::conclude(const Address& shard) {
  std::deque<Offer>& line = offers_.at(shard);
  shed_blocks_ += line.front().blocks.size();
  line.pop_front();
  if (!line.empty()) return propose(shard);
  offers_.erase(shard);
  answer_flushes();
  actor_.after({}, [this] { actor_.proceed(); });  // To publish the totals.
}

void Exporter::flush() {
  flushes_.push_back(actor_.message());
  answer_flushes();
}

void Exporter::answer_flushes() {
  if (!offers_.empty()) return;
  for (const Message& question : std::exchange(flushes_, {}))
    actor_.reply(question, Message::of<wire::Done>());
}

void Exporter::describe(Load& load) const {
  load.totals.saved_blocks = saved_blocks_;
  load.totals.shed_blocks = shed_blocks_;
}

}  // namespace reprise
