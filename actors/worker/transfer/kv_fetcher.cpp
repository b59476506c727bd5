#include "actors/worker/transfer/kv_fetcher.hpp"

#include <ranges>
#include <utility>

#include "actors/worker/tuning.hpp"
#include "schema/codec/blocks_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {

void KvFetcher::start(Sequence& sequence, const StepCost& cost) {
  const auto import =
      std::make_shared<Import>(sequence, FetchPlan(cache_.run_blocks(), actor_.now()), actor_.now());
  imports_.emplace(sequence.job().id, import);
  sequence.timer().admitted(actor_.date());
  copy_from_host(import);
  for (const BlockRange& range : sequence.job().routing_hints.sources) plan_range(*import, range, cost);
  ask(import);
  if (!cache_.options.always_fetch && !sequence.job().is_prefetch) check_deadline(import);
}

void KvFetcher::collect(Sequence& sequence, std::span<const uint32_t> blocks, const Address& prefiller) {
  const AttemptId& id = sequence.job().id;
  const Time now = actor_.now();
  if (imports_.count(id) == 1)
    imports_.emplace(id, std::make_shared<Import>(sequence, FetchPlan(cache_.run_blocks(), now), now, true));
  const std::shared_ptr<Import>& import = std::prev(imports_.upper_bound(id))->second;
  import->started = now;
  for (const uint32_t block : blocks) import->plan.add_block(block, {{prefiller, Tier::peer}}, {});
  ask(import);
}

bool KvFetcher::is_busy_with(const AttemptId& id) const {
  const auto found = imports_.find(id);
  return found != imports_.end() && (!found->second->plan.finished() || found->second->copies_in_flight > 0);
}

void KvFetcher::copy_from_host(const std::shared_ptr<Import>& import) {
  std::vector<Arrival> arrivals;
  for (uint32_t block = 0; const BlockKey& key : import->sequence.reusable_keys()) {
    std::byte* bytes = import->sequence.table().fill(block) == Fill::empty ? cache_.host.find(key) : nullptr;
    if (bytes != nullptr) {
      cache_.host.begin_copy(key);
      arrivals.push_back({{key, block}, Tier::host, bytes});
    }
    ++block;
  }
  if (arrivals.empty()) return;
  copy_in(import, arrivals, [this, arrivals, started = actor_.now()] {
    for (const Arrival& arrival : arrivals) cache_.host.end_copy(arrival.label.key);
    const auto tokens = static_cast<uint32_t>(arrivals.size()) * cache_.info.block_tokens;
    rates_.record({.tier = Tier::host}, tokens, actor_.now() - started, actor_.now());
  });
}

void KvFetcher::plan_range(Import& import, const BlockRange& range, const StepCost& cost) {
  Sequence& sequence = import.sequence;
  const auto keys = sequence.reusable_keys();
  const uint32_t block_tokens = cache_.info.block_tokens;
  const bool always_waits = cache_.options.always_fetch || sequence.job().is_prefetch;
  for (uint32_t block = range.first; block < keys.size() && block - range.first < range.blocks; ++block) {
    if (sequence.table().fill(block) != Fill::empty) continue;
    sequence.timer().note_offered(1);
    const Seconds recompute(cost.prefill_s(block * block_tokens, block_tokens));
    const auto is_faster = [&](const Source& source) {
      return always_waits || rates_.seconds_per_token(source) * block_tokens < recompute.count();
    };
    std::vector<Source> sources = sources_of(keys[block], range);
    // A slow source is tried again now and then, but nobody waits for it.
    std::erase_if(sources, [&](const Source& source) {
      return !is_faster(source) && !rates_.is_stale(source, actor_.now());
    });
    if (sources.empty()) continue;
    if (is_faster(sources.front())) sequence.table().set_fill(block, Fill::awaited);
    import.plan.add_block(block, std::move(sources), recompute);
  }
}

std::vector<Source> KvFetcher::sources_of(const BlockKey& key, const BlockRange& range) const {
  std::vector<Source> sources;
  sources.reserve(range.peers.size());
  for (const Address& peer : range.peers) sources.push_back({peer, Tier::peer});
  if (!range.pooled) return sources;
  // One more than there are copies, in case a shard has been added since the block was written.
  for (const Address& shard : cache_.shards.owners(key, cache_.options.shard_copies + 1))
    sources.push_back({shard, *range.pooled});
  return sources;
}

void KvFetcher::ask(const std::shared_ptr<Import>& import) {
  const Sequence& sequence = import->sequence;
  import->plan.forget_before(sequence.first_unscheduled_block());
  // A source's memory for transfers is shared by all who ask it.
  const auto has_room = [&](const Source& source) {
    return runs_in_flight_.count(source) < 2 * tuning::runs_in_flight;
  };
  while (std::optional<FetchPlan::Run> run = import->plan.next_run(has_room)) {
    Bulk receive_buffer;
    Message fetch = Message::of<wire::Fetch>([&](auto out) {
      out.setFormat(std::to_underlying(cache_.info.format));
      wire::write_list(out.initKeys(run->blocks.size()), run->blocks,
                       [&](auto key, uint32_t block) { wire::write(key, sequence.job().keys[block]); });
      receive_buffer = direct_path_.offer_receive_buffer(run->source, out);
    });
    fetch.flow = sequence.flow();
    runs_in_flight_.insert(run->source);
    const auto done = std::bind_front(&KvFetcher::on_reply, this, Handle(import), *run, actor_.now());
    actor_.request<wire::Blocks>(run->source.holder, std::move(fetch), limits::block_fetch_wait,
                                 [this, receive_buffer, done](const auto& reply) {
                                   direct_path_.unpack(reply, receive_buffer, done);
                                 });
  }
}

void KvFetcher::ask_for_all() {
  for (const auto& [id, import] : imports_) {
    if (!import->plan.finished()) ask(import);
  }
}

void KvFetcher::on_reply(const Handle& handle, const FetchPlan::Run& run, Time asked,
                         const Result<wire::Blocks::Reader>& reply, const BlockPayload& payload) {
  constexpr std::chrono::milliseconds overload_backoff{5};
  const Time now = actor_.now();
  const auto import = handle.lock();
  runs_in_flight_.erase(runs_in_flight_.find(run.source));
  if (import && !reply && reply.error().kind() == ErrorKind::overloaded &&
      now - import->started < limits::block_fetch_wait) {
    import->plan.put_back(run);
    return actor_.after(overload_backoff, [this] { ask_for_all(); });
  }

  // Even if nobody wants the blocks now, the next job should know how slow they were. A source that is gone
  // has no speed.
  const Duration busy =
      import ? import->plan.busy_time(run.source, asked, now) : (now - asked) / int{tuning::runs_in_flight};
  if (reply || reply.error().kind() == ErrorKind::timeout) {
    actor_.monitor(run.source.holder);  // So that the rate is forgotten, even if the source has just gone.
    rates_.record(run.source, (reply ? reply->getFound().size() : 0) * cache_.info.block_tokens, busy, now);
  }
  if (import) receive(import, run, reply, payload);
  ask_for_all();
}

void KvFetcher::receive(const std::shared_ptr<Import>& import, const FetchPlan::Run& run,
                        const Result<wire::Blocks::Reader>& reply, const BlockPayload& payload) {
  if (!reply) log::debug("{} could not fetch blocks: {}", actor_.name(), reply.error().what());
  const std::vector<Arrival> arrivals =
      reply ? verified_blocks(*import, run, *reply, payload) : std::vector<Arrival>();
  cache_.totals.missed_blocks += run.blocks.size() - arrivals.size();

  const auto depth = [](const Arrival& arrival) { return arrival.label.depth; };
  const auto arrived = arrivals | std::views::transform(depth) | std::ranges::to<std::vector>();
  const std::vector<uint32_t> lost = import->plan.on_reply(run, arrived, actor_.now());
  if (!arrivals.empty()) copy_in(import, arrivals, [bulk = payload.bulk] {});
  if (lost.empty()) return;
  if (!import->is_from_prefiller) import->sequence.timer().note_absent(lost.size());
  stop_waiting(import->sequence, lost);
  actor_.schedule_and_publish();
}

std::vector<KvFetcher::Arrival> KvFetcher::verified_blocks(const Import& import, const FetchPlan::Run& run,
                                                           wire::Blocks::Reader reply,
                                                           const BlockPayload& payload) {
  const size_t page_bytes = cache_.info.page_bytes;
  std::span<std::byte> bytes = payload.bulk.addresses();
  std::vector<Arrival> verified;
  std::vector<BlockKey> damaged;
  size_t min_index = 0;
  for (size_t nth = 0; const wire::Blocks::Found::Reader found : reply.getFound()) {
    const size_t index = found.getIndex();
    if (index < min_index || index >= run.blocks.size() || bytes.size() < page_bytes) break;
    min_index = index + 1;
    const uint32_t block = run.blocks[index];
    const BlockKey& key = import.sequence.job().keys[block];
    if (payload.checksum({cache_.info.format, key}, nth++, page_bytes) != found.getChecksum()) {
      damaged.push_back(key);
    } else if (verified.empty() || verified.back().label.depth != block) {
      const Tier in_shard = found.getTier() == wire::Tier::DISK ? Tier::disk : Tier::shard;
      verified.push_back({{key, block}, run.source.tier == Tier::peer ? Tier::peer : in_shard, bytes.data()});
    }
    bytes = bytes.subspan(page_bytes);
  }
  if (damaged.empty()) return verified;

  cache_.totals.damaged_blocks += damaged.size();
  log::warn("{} fetched {} damaged blocks from a {}", actor_.name(), damaged.size(),
            to_string(run.source.tier));
  if (run.source.tier != Tier::peer) {
    actor_.send(run.source.holder, Message::of<wire::Suspect>([&](auto out) {
                  out.setFormat(std::to_underlying(cache_.info.format));
                  wire::write(out.initKeys(damaged.size()), damaged);
                }));
  }
  return verified;
}

void KvFetcher::copy_in(const std::shared_ptr<Import>& import, std::span<const Arrival> arrivals,
                        std::function<void()> release) {
  PageTable& table = import->sequence.table();
  std::vector<PageCopy> copies;
  std::vector<Arrival> taken;
  for (const Arrival& arrival : arrivals) {
    const uint32_t block = arrival.label.depth;
    if (block < import->sequence.first_unscheduled_block() || table.fill(block) > Fill::awaited) continue;
    table.set_fill(block, Fill::arriving);
    cache_.pool.begin_copy(table.page(block));
    copies.push_back({table.page(block), arrival.bytes});
    taken.push_back(arrival);
  }

  ++import->copies_in_flight;
  const auto finish = [this, handle = Handle(import), copies, taken = std::move(taken),
                       release = std::move(release), claim = import->sequence.claim(actor_.date()),
                       is_from_prefiller = import->is_from_prefiller] {
    const auto live = handle.lock();
    for (const auto& [arrival, copy] : std::views::zip(taken, copies)) {
      cache_.pool.cache_block(copy.page, arrival.label, claim);
      cache_.pool.end_copy(copy.page);
      count(arrival, is_from_prefiller, live ? &live->sequence : nullptr);
    }
    if (live) --live->copies_in_flight;
    release();
  };
  cache_.engine->write_pages(std::move(copies), actor_.in_actor_turn(finish));
}

/// The sequence is null if it has released its pages.
void KvFetcher::count(const Arrival& arrival, bool is_from_prefiller, Sequence* sequence) {
  WorkerCounters& totals = cache_.totals;
  (is_from_prefiller ? totals.remote_prefill_tokens : totals.fetched_tokens[arrival.from]) +=
      cache_.info.block_tokens;
  if (sequence == nullptr) return;
  if (is_from_prefiller) {
    sequence->arrived(arrival.label.depth, std::nullopt);
    sequence->timer().waited_for_blocks(actor_.date());
  } else {
    sequence->arrived(arrival.label.depth, arrival.from);
    sequence->timer().note_fetched(arrival.from, actor_.date());
  }
}

void KvFetcher::check_deadline(const Handle& handle) {
  const auto import = handle.lock();
  if (!import || import->plan.finished()) return;
  const Time now = actor_.now();
  if (now >= import->plan.deadline()) {
    const bool is_worth_waiting = import->plan.hedge(now);
    ask(import);
    if (!is_worth_waiting) {
      stop_waiting(import->sequence, import->plan.wanted());
      return actor_.schedule_and_publish();
    }
  }
  actor_.after(import->plan.deadline() - now, [this, handle] { check_deadline(handle); });
}

void KvFetcher::stop_waiting(Sequence& sequence, std::span<const uint32_t> blocks) {
  PageTable& table = sequence.table();
  for (const uint32_t block : blocks) {
    if (table.fill(block) != Fill::awaited) continue;
    table.set_fill(block, Fill::empty);
    sequence.timer().waited_for_blocks(actor_.date());
  }
}

}  // namespace reprise
