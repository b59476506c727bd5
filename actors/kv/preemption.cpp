#include "actors/kv/preemption.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <vector>

namespace reprise {
namespace {

enum class Level { tenant, call_class, flow };

uint64_t branch_of(const Flow& flow, Level level) {
  if (level == Level::tenant) return flow.tenant;
  return level == Level::call_class ? std::to_underlying(flow.call_class) : flow.id;
}

double weighted_share_of(const SequenceUsage& usage, Level level) {
  if (level == Level::tenant) return usage.share / usage.flow.tenant_weight();
  return level == Level::call_class ? usage.share / usage.flow.class_weight() : usage.share;
}

/// The sequences that could still be the victim, as the search narrows by tenant, class and flow.
class VictimSet {
 public:
  explicit VictimSet(std::span<const SequenceUsage> usages)
      : usages_(usages),
        indices_(std::views::iota(size_t{0}, usages.size()) | std::ranges::to<std::vector>()) {}

  bool empty() const { return indices_.empty(); }
  size_t size() const { return indices_.size(); }
  size_t youngest() const { return indices_.back(); }

  std::map<uint64_t, double> weighted_shares(Level level) const {
    std::map<uint64_t, double> by_branch;
    for (const size_t index : indices_) {
      by_branch[branch_of(usages_[index].flow, level)] += weighted_share_of(usages_[index], level);
    }
    return by_branch;
  }

  /// A tie goes to the branch of the youngest sequence.
  uint64_t heaviest_branch(Level level) const {
    const auto by_branch = weighted_shares(level);
    const auto branch = [&](size_t index) { return branch_of(usages_[index].flow, level); };
    return branch(std::ranges::max(indices_ | std::views::reverse, {},
                                   [&](size_t index) { return by_branch.at(branch(index)); }));
  }

  void keep(Level level, uint64_t branch) {
    std::erase_if(indices_, [&](size_t index) { return branch_of(usages_[index].flow, level) != branch; });
  }

 private:
  std::span<const SequenceUsage> usages_;
  std::vector<size_t> indices_;
};

constexpr std::array levels{Level::tenant, Level::call_class, Level::flow};

size_t heaviest_of(VictimSet victims) {
  for (const Level level : levels) victims.keep(level, victims.heaviest_branch(level));
  return victims.youngest();
}

}  // namespace

size_t heaviest_sequence(std::span<const SequenceUsage> usages) {
  return heaviest_of(VictimSet(usages));
}

std::optional<size_t> choose_preemption_victim(const SequenceUsage& incoming,
                                               std::span<const SequenceUsage> usages) {
  const bool is_interactive = incoming.flow.call_class == CallClass::interactive;
  VictimSet victims(usages);
  for (const Level level : levels) {
    if (victims.empty() || (level != Level::tenant && !is_interactive)) break;
    auto weighted_shares = victims.weighted_shares(level);
    const uint64_t heaviest = victims.heaviest_branch(level);
    const uint64_t own = branch_of(incoming.flow, level);
    VictimSet in_heaviest = victims;
    in_heaviest.keep(level, heaviest);
    const size_t victim = heaviest_of(in_heaviest);

    const double excess =
        weighted_shares[heaviest] / (weighted_shares[own] + weighted_share_of(incoming, level));
    if (is_interactive && excess > 2) return victim;
    if (level == Level::tenant) {
      constexpr double rounding = 1e-9;
      if (in_heaviest.size() > 1 && excess > 1 + rounding) return victim;
      if (is_interactive && weighted_shares[own] == 0 &&
          usages[victim].flow.call_class != CallClass::interactive)
        return victim;
    }
    victims.keep(level, own);
  }
  return std::nullopt;
}

}  // namespace reprise
