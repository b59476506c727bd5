#include "actors/worker/batch.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

Batch::Batch(const EngineInfo& engine, uint32_t max_sequences)
    : engine_(engine),
      pool_(engine.pages),
      totals_{.block_tokens = engine.block_tokens,
              .pages = engine.pages,
              .context_tokens = longest_sequence(engine),
              .max_sequences = std::min({max_sequences, engine.step_samples, engine.step_tokens}),
              .step_tokens = engine.step_tokens} {}

void Batch::add(Job job) {
  const AttemptId id = job.id;
  if (early_cancels_.contains(id)) return;
  const auto [entry, is_new] = sequences_.emplace(id, Sequence(std::move(job), engine_));
  if (is_new) waiting_.push(entry->second.job().flow, &entry->second);
}

Sequence* Batch::find(const AttemptId& id) {
  const auto found = sequences_.find(id);
  return found == sequences_.end() ? nullptr : &found->second;
}

void Batch::cancel(const AttemptId& id) {
  Sequence* sequence = find(id);
  if (sequence == nullptr) {
    early_cancels_.insert(id);
  } else if (std::ranges::contains(in_flight_, sequence, &Planned::sequence)) {
    doomed_.push_back(id);
  } else {
    remove(*sequence);
  }
}

void Batch::cancel_session(const Address& session) {
  for (auto entry = sequences_.begin(); entry != sequences_.end();) {
    const Job& job = (entry++)->second.job();
    if (job.session == session) cancel(AttemptId(job.id));
  }
}

std::optional<Step> Batch::plan() {
  if (!in_flight_.empty()) return std::nullopt;
  grow_residents();
  admit_waiting();

  for (Sequence* sequence : residents_) {
    if (sequence->pending_tokens() == 1 && !sequence->stalled()) in_flight_.push_back({sequence, 1, false});
  }
  auto budget = static_cast<uint32_t>(engine_.step_tokens - in_flight_.size());
  const auto take_chunk = [&](Sequence* sequence) -> std::optional<double> {
    const uint32_t tokens = std::min(sequence->pending_tokens(), budget);
    in_flight_.push_back({sequence, tokens, true});
    budget -= tokens;
    return tokens;
  };
  while (budget > 0 && prefilling_.take(take_chunk)) {
  }
  if (in_flight_.empty()) return std::nullopt;

  Step step;
  for (const Planned& planned : in_flight_) step.slices.push_back(planned.sequence->slice(planned.tokens));
  return step;
}

void Batch::grow_residents() {
  for (Sequence* sequence : std::vector(residents_)) {
    const auto still_resident = [&] { return std::ranges::contains(residents_, sequence); };
    if (sequence->stalled() || sequence->missing_pages() == 0) continue;
    while (still_resident() && sequence->missing_pages() > pool_.available()) {
      Sequence* stalled = stalled_resident();
      preempt(stalled != nullptr ? *stalled : *residents_.back());
    }
    if (still_resident()) sequence->grow(pool_);
  }
}

void Batch::admit_waiting() {
  // The first that is ready and does not fit holds up the rest, or small sequences would starve a large one.
  bool blocked = false;
  const auto offer = [&](Sequence* sequence) -> std::optional<double> {
    if (blocked || sequence->stalled() || sequence->awaits_blocks()) return std::nullopt;
    const auto keys = sequence->reusable_keys();
    std::vector<Page> prefix = pool_.match(keys);
    if (prefix.size() < keys.size() && is_being_computed(prefix.size(), keys[prefix.size()]))
      return std::nullopt;
    blocked = !admit(*sequence, std::move(prefix));
    if (blocked) return std::nullopt;
    return sequence->pending_tokens();
  };
  while (true) {
    if (waiting_.take(offer)) continue;
    Sequence* stalled = stalled_resident();
    if (!blocked || stalled == nullptr) return;
    preempt(*stalled);
    blocked = false;
  }
}

bool Batch::admit(Sequence& sequence, std::vector<Page> prefix) {
  const size_t needed = sequence.missing_pages() - prefix.size() + pool_.count_unpinned(prefix);
  // A spare page for each resident keeps the newcomer from being preempted at the very next block.
  const size_t headroom = residents_.size();
  if (residents_.size() >= totals_.max_sequences || needed + headroom > pool_.available()) return false;

  sequence.move_in(pool_, std::move(prefix));
  residents_.push_back(&sequence);
  if (sequence.pending_tokens() > 1) prefilling_.push(sequence.job().flow, &sequence);
  return true;
}

bool Batch::is_being_computed(size_t index, const BlockKey& key) const {
  return std::ranges::any_of(residents_, [&](Sequence* other) { return other->will_compute(index, key); });
}

Sequence* Batch::stalled_resident() const {
  const auto found = std::ranges::find_if(residents_, &Sequence::stalled);
  return found == residents_.end() ? nullptr : *found;
}

void Batch::preempt(Sequence& sequence) {
  unschedule(sequence);
  waiting_.put_back(sequence.job().flow, &sequence);
  ++totals_.preemptions;
}

void Batch::unschedule(Sequence& sequence) {
  const auto is_it = [&](Sequence* other) { return other == &sequence; };
  if (std::erase_if(residents_, is_it) == 0) waiting_.erase_if(is_it);
  prefilling_.erase_if(is_it);
  sequence.move_out(pool_);
}

void Batch::remove(Sequence& sequence) {
  unschedule(sequence);
  sequences_.erase(AttemptId(sequence.job().id));
}

std::vector<Delivery> Batch::complete(StepResult result) {
  ensure(result.sampled.size() == in_flight_.size(), "a step's result has an entry for each slice");
  std::vector<Delivery> deliveries;
  uint32_t prefill_tokens = 0;
  for (size_t index = 0; const auto [sequence, tokens, is_prefill] : std::exchange(in_flight_, {})) {
    std::vector<SampledToken>& sampled = result.sampled[index++];
    const Job& job = sequence->job();
    sequence->advance(pool_, tokens);
    if (is_prefill || job.tokens.size() == job.prompt_tokens) prefill_tokens += tokens;

    if (std::ranges::contains(doomed_, job.id)) {
      remove(*sequence);
    } else if (!sampled.empty()) {
      totals_.generated_tokens += sampled.size();
      deliveries.push_back({job.session, job.flow, sequence->append(std::move(sampled))});
      if (deliveries.back().progress.finish != Finish::none) remove(*sequence);
    } else if (sequence->pending_tokens() > 1) {
      prefilling_.put_back(job.flow, sequence);
    }
  }
  doomed_.clear();
  measure(prefill_tokens, result.elapsed);
  return deliveries;
}

void Batch::measure(uint32_t prefill_tokens, Duration elapsed) {
  totals_.computed_prompt_tokens += prefill_tokens;
  // A step with few tokens shows the cost of reading the weights, and not that of a token.
  if (prefill_tokens < engine_.step_tokens / 4 || elapsed <= Duration::zero()) return;
  constexpr double weight_of_latest = 0.1;
  const double rate = prefill_tokens / Seconds(elapsed).count();
  double& mean = totals_.prefill_tokens_per_s;
  mean = mean == 0 ? rate : std::lerp(mean, rate, weight_of_latest);
}

Load Batch::load() const {
  Load load = totals_;
  load.claimed_pages = static_cast<uint32_t>(pool_.pinned());
  load.evictions = pool_.evictions();
  for (const Sequence& sequence : sequences_ | std::views::values) {
    if (sequence.stalled()) continue;  // It gives way to any newcomer.
    ++load.sequences;
    const size_t shared = sequence.is_resident() ? 0 : blocks_at_hand(sequence);
    load.claimed_pages += static_cast<uint32_t>(sequence.missing_pages() - shared);
    load.prefill_tokens +=
        static_cast<uint32_t>(sequence.pending_tokens() - 1 - shared * engine_.block_tokens);
  }
  return load;
}

size_t Batch::blocks_at_hand(const Sequence& sequence) const {
  const auto keys = sequence.reusable_keys();
  size_t blocks = pool_.match(keys).size();
  while (blocks < keys.size() && is_being_computed(blocks, keys[blocks])) ++blocks;
  return blocks;
}

}  // namespace reprise
