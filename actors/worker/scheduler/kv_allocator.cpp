#include "actors/worker/scheduler/kv_allocator.hpp"

#include <algorithm>
#include <ranges>

#include "actors/tuning.hpp"

namespace reprise {

KvAllocator::KvAllocator(BlockPool& pool, const EngineInfo& engine, uint32_t max_sequences)
    : pool_(pool), pages_(engine.pages), max_sequences_(max_sequences) {}

void KvAllocator::remove(Sequence& sequence, Date now) {
  passed_over_since_.erase(&sequence);
  std::erase(protected_, &sequence);
  if (!sequence.is_resident()) return waiting_.erase(sequence.flow(), &sequence);
  std::erase(residents_, &sequence);
  std::erase(newcomers_, &sequence);
  departures_.push_back({sequence.job().id, sequence.move_out(pool_, now)});
}

void KvAllocator::preempt(Sequence& sequence, Date now) {
  remove(sequence, now);
  waiting_.put_back(sequence.flow(), &sequence);
  protected_.push_back(&sequence);
  ++preemptions_;
}

std::vector<Sequence*> KvAllocator::arrange(bool step_is_running, Date now) {
  while (!step_is_running && lacking_pages() > pool_.available()) {
    Sequence* stalled = stalled_resident();
    // The oldest is never preempted here, so one always finishes.
    const auto younger = std::span(residents_).subspan(residents_.size() > 1 ? 1 : 0);
    preempt(stalled != nullptr ? *stalled : *younger[heaviest_occupant(occupants(younger))], now);
  }
  admit_waiting(step_is_running, now);

  // Freeing a page may take an offload, so each running sequence's next page is freed ahead.
  pool_.set_in_use(pages_by_tenant());
  pool_.reclaim(lacking_pages() + residents_.size(), now);
  for (Sequence* sequence : residents_) {
    if (!sequence->stalled() && sequence->missing_pages() <= pool_.free())
      sequence->table().grow(pool_, sequence->blocks());
  }
  const auto lodged = std::ranges::stable_partition(newcomers_, &Sequence::missing_pages);
  std::vector<Sequence*> ready(lodged.begin(), lodged.end());
  newcomers_.erase(lodged.begin(), lodged.end());
  return ready;
}

void KvAllocator::admit_waiting(bool step_is_running, Date now) {
  while (true) {
    Barriers barriers;
    if (waiting_.take([&](Sequence* sequence) { return try_to_admit(*sequence, barriers, now); })) continue;
    Sequence* const winner = barriers.insistent;
    if (step_is_running || !barriers.can_preempt) return;

    while (!fits(outlook(*winner).pages)) {
      Sequence* loser = who_makes_room_for(*winner);
      if (loser == nullptr) break;
      preempt(*loser, now);
    }
    // The freed pages are for this sequence, even if a victim's turn would come first.
    passed_over_since_[winner] = now - tuning::overtaking;
    barriers = {};
    const auto admit_winner = [&](Sequence* sequence) {
      return sequence == winner ? try_to_admit(*sequence, barriers, now) : std::nullopt;
    };
    if (!waiting_.take(admit_winner)) return;
  }
}

std::optional<double> KvAllocator::try_to_admit(Sequence& sequence, Barriers& barriers, Date now) {
  const Flow& flow = sequence.flow();
  if (sequence.stalled()) return std::nullopt;
  // A sequence that may preempt does not wait behind one that may not.
  if (barriers.bar(flow) && (barriers.can_preempt || who_makes_room_for(sequence) == nullptr))
    return std::nullopt;
  const Outlook ahead = outlook(sequence);
  if (ahead.must_wait) return std::nullopt;
  if (fits(ahead.pages + pages_to_leave(flow, now))) {
    sequence.move_in(pool_);
    passed_over_since_.erase(&sequence);
    residents_.push_back(&sequence);
    newcomers_.push_back(&sequence);
    return static_cast<double>(sequence.blocks() - ahead.blocks_at_hand);
  }

  const bool is_overdue =
      now - passed_over_since_.try_emplace(&sequence, now).first->second >= tuning::overtaking;
  if (fits(ahead.pages)) {
    if (is_overdue) barriers.within_tenants.push_back(flow);
  } else if (const bool can_preempt = who_makes_room_for(sequence) != nullptr; is_overdue || can_preempt) {
    barriers.insistent = &sequence;
    barriers.can_preempt = can_preempt;
  }
  return std::nullopt;
}

bool KvAllocator::Barriers::bar(const Flow& flow) const {
  const auto is_before = [&](const Flow& other) {
    return other.tenant == flow.tenant && other.call_class <= flow.call_class;
  };
  return (insistent != nullptr && insistent->flow().call_class <= flow.call_class) ||
         std::ranges::any_of(within_tenants, is_before);
}

KvAllocator::Outlook KvAllocator::outlook(const Sequence& sequence) const {
  Outlook ahead{.pages = sequence.blocks()};
  const auto keys = sequence.reusable_keys();
  bool may_follow = true;
  for (size_t index = 0; index < keys.size(); ++index) {
    // It does not wait for a lower class, which may be given very little time.
    const auto provides = [&](const Sequence* other) {
      return other->flow().call_class <= sequence.flow().call_class &&
             other->will_provide(index, keys[index]);
    };
    const std::optional<Page> page = pool_.find(keys[index]);
    if (!page) may_follow = may_follow && std::ranges::any_of(residents_, provides);
    if (!page && !may_follow) continue;
    ++ahead.blocks_at_hand;
    if (!page || pool_.is_pinned(*page)) --ahead.pages;
    if (!page) ahead.must_wait = true;
  }
  return ahead;
}

bool KvAllocator::fits(size_t pages) const {
  // A spare page for each running sequence keeps the new one from being preempted at the very next block.
  return residents_.size() < max_sequences_ &&
         pages + lacking_pages() + residents_.size() <= pool_.available();
}

size_t KvAllocator::pages_to_leave(const Flow& flow, Date now) const {
  // A tenant can always run one sequence in each class, but does not flush others' blocks by running many.
  const auto is_its_like = [&](const Sequence* other) {
    return other->flow().tenant == flow.tenant && other->flow().call_class == flow.call_class &&
           !other->stalled();
  };
  return std::ranges::any_of(residents_, is_its_like) ? pool_.owed_to_others(flow, now) : 0;
}

std::map<uint64_t, size_t> KvAllocator::pages_by_tenant() const {
  std::map<uint64_t, size_t> pages;
  for (const Sequence* sequence : residents_) pages[sequence->flow().tenant] += sequence->blocks();
  return pages;
}

size_t KvAllocator::lacking_pages() const {
  size_t pages = 0;
  for (const Sequence* sequence : residents_) pages += sequence->stalled() ? 0 : sequence->missing_pages();
  return pages;
}

Sequence* KvAllocator::who_makes_room_for(const Sequence& newcomer) const {
  if (newcomer.job().is_prefetch) return nullptr;
  if (Sequence* stalled = stalled_resident()) return stalled;
  const auto is_exposed = [&](const Sequence* sequence) {
    return !std::ranges::contains(protected_, sequence);
  };
  const auto exposed = residents_ | std::views::filter(is_exposed) | std::ranges::to<std::vector>();
  const std::optional<size_t> loser = who_gives_way(occupant(newcomer), occupants(exposed));
  return loser ? exposed[*loser] : nullptr;
}

Sequence* KvAllocator::stalled_resident() const {
  const auto found = std::ranges::find_if(residents_, &Sequence::stalled);
  return found == residents_.end() ? nullptr : *found;
}

Occupant KvAllocator::occupant(const Sequence& sequence) const {
  return {sequence.flow(), std::max(1.0 / max_sequences_, static_cast<double>(sequence.blocks()) / pages_)};
}

std::vector<Occupant> KvAllocator::occupants(std::span<Sequence* const> sequences) const {
  return sequences | std::views::transform([&](const Sequence* sequence) { return occupant(*sequence); }) |
         std::ranges::to<std::vector>();
}

}  // namespace reprise
