#include "actors/upstream/proxy/slots.hpp"

#include "schema/blocks.hpp"

namespace reprise {
namespace {

/// A template may write the end of a prompt in another way once its reply is there.
constexpr size_t rewritten_blocks = 4;

}  // namespace

std::optional<uint32_t> Slots::best(std::span<const BlockKey> keys, const auto& admits) const {
  std::optional<uint32_t> chosen;
  size_t max_shared = 0;
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    const size_t shared = shared_blocks(keys, slot.keys);
    if (!slot.is_free() || !admits(slot, shared)) continue;
    if (chosen && (shared < max_shared || (shared == max_shared && slot.used >= slots_[*chosen].used)))
      continue;
    chosen = index;
    max_shared = shared;
  }
  return chosen;
}

std::optional<uint32_t> Slots::choose(const Caller& caller, Time now) const {
  const std::optional<uint32_t> nearest = best(caller.keys, [](const Slot&, size_t) { return true; });
  if (!nearest) return std::nullopt;
  const size_t nearest_blocks = shared_blocks(caller.keys, slots_[*nearest].keys);
  if (caller.cached_blocks > nearest_blocks + rewritten_blocks) return std::nullopt;
  return best(caller.keys, [&](const Slot& slot, size_t shared) {
    const size_t lost = slot.keys.size() - shared;
    // A single call may take a paused session's slot if that saves it more than it costs the session.
    return lost <= rewritten_blocks || now >= slot.kept_until || (!caller.will_return && lost < shared / 2);
  });
}

std::optional<uint32_t> Slots::likely_choice(std::span<const BlockKey> keys) const {
  const auto is_similar = [&](const Slot&, size_t shared) { return 10 * shared > keys.size(); };
  return best(keys, is_similar).or_else([&] { return best({}, [](const Slot&, size_t) { return true; }); });
}

void Slots::occupy(uint32_t slot, std::span<const BlockKey> keys) {
  slots_.at(slot).keys.assign(keys.begin(), keys.end());
  slots_[slot].has_our_call = true;
}

void Slots::vacate(uint32_t slot, Time now, Time kept_until) {
  slots_.at(slot).has_our_call = false;
  slots_[slot].used = now;
  slots_[slot].kept_until = kept_until;
}

void Slots::note_busy(uint32_t slot, bool is_busy, Time polled) {
  if (slot >= slots_.size() || slots_[slot].has_our_call || slots_[slot].used >= polled) return;
  slots_[slot].has_other_call = is_busy;
  if (is_busy) slots_[slot].keys.clear();
}

}  // namespace reprise
