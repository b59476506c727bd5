#include "actors/worker/importer.hpp"

#include <ranges>
#include <utility>

#include "schema/blocks_wire.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// A source that is gone says nothing of the others in its tier.
bool shows_speed(const Result<wire::Blocks::Reader>& reply) {
  return reply || reply.error().code() == "timeout";
}

}  // namespace

Importer::Importer(WorkerActor& actor, Storage& storage, bool always_fetch)
    : actor_(actor),
      storage_(storage),
      always_fetch_(always_fetch),
      rates_(static_cast<double>(storage.info.page_bytes) / storage.info.block_tokens) {}

void Importer::start(Sequence& sequence, const StepCost& cost) {
  const auto import = std::make_shared<Import>(sequence, FetchPlan(storage_.run_blocks(), actor_.now()));
  imports_[sequence.job().id] = import;
  copy_from_host(import);
  for (const BlockRange& range : sequence.job().guidance.sources) plan_range(*import, range, cost);
  ask(import);
  if (!always_fetch_ && !sequence.job().is_prefetch) mind_deadline(import);
}

bool Importer::is_busy_with(const AttemptId& id) const {
  const auto found = imports_.find(id);
  return found != imports_.end() && (!found->second->plan.finished() || found->second->copies_in_flight > 0);
}

void Importer::copy_from_host(const std::shared_ptr<Import>& import) {
  std::vector<Arrival> arrivals;
  for (uint32_t block = 0; const BlockKey& key : import->sequence.reusable_keys()) {
    std::byte* bytes =
        import->sequence.table().fill(block) == Fill::empty ? storage_.host.find(key) : nullptr;
    if (bytes != nullptr) {
      storage_.host.lend(key);
      arrivals.push_back({{key, block}, Tier::host, bytes});
    }
    ++block;
  }
  if (arrivals.empty()) return;
  copy_in(import, arrivals, [this, arrivals, started = actor_.now()] {
    for (const Arrival& arrival : arrivals) storage_.host.take_back(arrival.label.key);
    const auto tokens = static_cast<uint32_t>(arrivals.size()) * storage_.info.block_tokens;
    rates_.record(Tier::host, tokens, actor_.now() - started, actor_.now());
  });
}

void Importer::plan_range(Import& import, const BlockRange& range, const StepCost& cost) {
  Sequence& sequence = import.sequence;
  const auto keys = sequence.reusable_keys();
  const uint32_t block_tokens = storage_.info.block_tokens;
  const bool is_patient = always_fetch_ || sequence.job().is_prefetch;
  for (uint32_t block = range.first; block < keys.size() && block - range.first < range.blocks; ++block) {
    if (sequence.table().fill(block) != Fill::empty) continue;
    const Seconds recompute(cost.prefill_s(block * block_tokens, block_tokens));
    const auto is_faster = [&](Tier tier) {
      return is_patient || rates_.seconds_per_token(tier) * block_tokens < recompute.count();
    };
    // A slow tier is tried again now and then, but nobody waits for it.
    const auto is_worth_asking = [&](Tier tier) {
      return is_faster(tier) || rates_.is_stale(tier, actor_.now());
    };

    std::vector<Source> sources;
    if (is_worth_asking(Tier::peer)) {
      for (const Address& peer : range.peers) sources.push_back({peer, Tier::peer});
    }
    if (range.pooled && is_worth_asking(*range.pooled)) {
      // One more than there are copies, in case a shard has been added since the block was written.
      for (const Address& shard : storage_.shards.owners(keys[block], storage_.shard_copies + 1))
        sources.push_back({shard, *range.pooled});
    }
    if (sources.empty()) continue;
    std::ranges::stable_partition(sources, is_faster, &Source::tier);
    if (is_faster(sources.front().tier)) sequence.table().set_fill(block, Fill::awaited);
    import.plan.want(block, std::move(sources), recompute);
  }
}

void Importer::ask(const std::shared_ptr<Import>& import) {
  const Sequence& sequence = import->sequence;
  import->plan.forget_before(sequence.first_open_block());
  while (std::optional<FetchPlan::Run> run = import->plan.next_run()) {
    Message fetch = Message::of<wire::Fetch>([&](auto out) {
      out.setFormat(std::to_underlying(storage_.info.format));
      wire::write_list(out.initKeys(run->blocks.size()), run->blocks,
                       [&](auto key, uint32_t block) { wire::write(key, sequence.job().keys[block]); });
    });
    fetch.flow = sequence.flow();
    const auto on_reply = [this, handle = Handle(import), run = *run,
                           asked = actor_.now()](const auto& reply) {
      if (const auto live = handle.lock()) return receive(live, run, asked, reply);
      // Nobody wants the blocks now, but the next job should know how slow they were.
      const auto tokens =
          static_cast<uint32_t>(reply ? reply->getFound().size() : 0) * storage_.info.block_tokens;
      const Duration each = (actor_.now() - asked) / limits::runs_in_flight;
      if (shows_speed(reply)) rates_.record(run.source.tier, tokens, each, actor_.now());
    };
    actor_.request<wire::Blocks>(run->source.holder, std::move(fetch), limits::block_fetch_wait, on_reply);
  }
}

void Importer::receive(const std::shared_ptr<Import>& import, const FetchPlan::Run& run, Time asked,
                       const Result<wire::Blocks::Reader>& reply) {
  const Time now = actor_.now();
  if (!reply) log::debug("{} could not fetch blocks: {}", actor_.name(), reply.error().what());
  const std::vector<Arrival> arrivals = reply ? sound_blocks(*import, run, *reply) : std::vector<Arrival>();
  missed_blocks_ += run.blocks.size() - arrivals.size();
  const Duration busy = import->plan.busy_time(run.source, asked, now);
  if (shows_speed(reply))
    rates_.record(run.source.tier, static_cast<uint32_t>(arrivals.size()) * storage_.info.block_tokens, busy,
                  now);

  const auto depth = [](const Arrival& arrival) { return arrival.label.depth; };
  const auto arrived = arrivals | std::views::transform(depth) | std::ranges::to<std::vector>();
  const std::vector<uint32_t> lost = import->plan.answered(run, arrived, now);
  if (!arrivals.empty()) copy_in(import, arrivals, [bulk = actor_.message().bulk] {});
  ask(import);
  if (lost.empty()) return;
  stop_waiting(*import, lost);
  actor_.proceed();
}

std::vector<Importer::Arrival> Importer::sound_blocks(const Import& import, const FetchPlan::Run& run,
                                                      wire::Blocks::Reader reply) {
  const size_t page_bytes = storage_.info.page_bytes;
  std::span<std::byte> bytes = actor_.message().bulk.bytes();
  std::vector<Arrival> sound;
  std::vector<BlockKey> damaged;
  for (const wire::Blocks::Found::Reader found : reply.getFound()) {
    if (found.getIndex() >= run.blocks.size() || bytes.size() < page_bytes) break;
    const uint32_t block = run.blocks[found.getIndex()];
    const BlockKey& key = import.sequence.job().keys[block];
    if (block_checksum({storage_.info.format, key}, bytes.first(page_bytes)) != found.getChecksum()) {
      damaged.push_back(key);
    } else if (sound.empty() || sound.back().label.depth != block) {
      const Tier in_shard = found.getTier() == wire::Tier::DISK ? Tier::disk : Tier::shard;
      sound.push_back({{key, block}, run.source.tier == Tier::peer ? Tier::peer : in_shard, bytes.data()});
    }
    bytes = bytes.subspan(page_bytes);
  }
  if (damaged.empty()) return sound;

  damaged_blocks_ += damaged.size();
  log::warn("{} fetched {} damaged blocks from a {}", actor_.name(), damaged.size(),
            to_string(run.source.tier));
  if (run.source.tier != Tier::peer) {
    actor_.send(run.source.holder, Message::of<wire::Suspect>([&](auto out) {
                  out.setFormat(std::to_underlying(storage_.info.format));
                  wire::write(out.initKeys(damaged.size()), damaged);
                }));
  }
  return sound;
}

void Importer::copy_in(const std::shared_ptr<Import>& import, std::span<const Arrival> arrivals,
                       std::function<void()> release) {
  PageTable& table = import->sequence.table();
  std::vector<PageCopy> copies;
  std::vector<Arrival> taken;
  for (const Arrival& arrival : arrivals) {
    const uint32_t block = arrival.label.depth;
    if (block < import->sequence.first_open_block() || table.fill(block) > Fill::awaited) continue;
    table.set_fill(block, Fill::arriving);
    storage_.pool.lend(table.page(block));
    copies.push_back({table.page(block), arrival.bytes});
    taken.push_back(arrival);
  }

  ++import->copies_in_flight;
  const auto finish = [this, handle = Handle(import), copies, taken = std::move(taken),
                       release = std::move(release), claim = import->sequence.claim(actor_.date())] {
    const auto live = handle.lock();
    for (const auto& [arrival, copy] : std::views::zip(taken, copies)) {
      storage_.pool.seal(copy.page, arrival.label, claim);
      storage_.pool.take_back(copy.page);
      fetched_tokens_[arrival.from] += storage_.info.block_tokens;
      if (live) live->sequence.arrived(arrival.label.depth, arrival.from);
    }
    if (live) --live->copies_in_flight;
    release();
  };
  storage_.engine->write_pages(std::move(copies), actor_.then(finish));
}

void Importer::mind_deadline(const Handle& handle) {
  const auto import = handle.lock();
  if (!import || import->plan.finished()) return;
  const Time now = actor_.now();
  if (now >= import->plan.deadline()) {
    const bool is_worth_waiting = import->plan.hedge(now);
    ask(import);
    if (!is_worth_waiting) {
      stop_waiting(*import, import->plan.wanted());
      return actor_.proceed();
    }
  }
  actor_.after(import->plan.deadline() - now, [this, handle] { mind_deadline(handle); });
}

void Importer::stop_waiting(Import& import, std::span<const uint32_t> blocks) {
  PageTable& table = import.sequence.table();
  for (const uint32_t block : blocks) {
    if (table.fill(block) == Fill::awaited) table.set_fill(block, Fill::empty);
  }
}

void Importer::describe(Load& load) const {
  for (const Tier tier : all_tiers) load.fetch_s[tier] = rates_.seconds_per_token(tier);
  load.fetched_tokens = fetched_tokens_;
  load.missed_blocks = missed_blocks_;
  load.damaged_blocks = damaged_blocks_;
}

}  // namespace reprise
