#include "actors/kv/occupancy.hpp"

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

double burden_of(const Occupant& occupant, Level level) {
  if (level == Level::tenant) return occupant.share / occupant.flow.tenant_weight();
  return level == Level::call_class ? occupant.share / occupant.flow.class_weight() : occupant.share;
}

/// The sequences that could still be the victim, as the search narrows by tenant, class and flow.
class Suspects {
 public:
  explicit Suspects(std::span<const Occupant> occupants)
      : occupants_(occupants),
        indices_(std::views::iota(size_t{0}, occupants.size()) | std::ranges::to<std::vector>()) {}

  bool empty() const { return indices_.empty(); }
  size_t size() const { return indices_.size(); }
  size_t youngest() const { return indices_.back(); }

  std::map<uint64_t, double> burdens(Level level) const {
    std::map<uint64_t, double> by_branch;
    for (const size_t index : indices_) {
      by_branch[branch_of(occupants_[index].flow, level)] += burden_of(occupants_[index], level);
    }
    return by_branch;
  }

  /// A tie goes to the branch of the youngest sequence.
  uint64_t heaviest_branch(Level level) const {
    const auto by_branch = burdens(level);
    const auto branch = [&](size_t index) { return branch_of(occupants_[index].flow, level); };
    return branch(std::ranges::max(indices_ | std::views::reverse, {},
                                   [&](size_t index) { return by_branch.at(branch(index)); }));
  }

  void keep(Level level, uint64_t branch) {
    std::erase_if(indices_, [&](size_t index) { return branch_of(occupants_[index].flow, level) != branch; });
  }

 private:
  std::span<const Occupant> occupants_;
  std::vector<size_t> indices_;
};

constexpr std::array levels{Level::tenant, Level::call_class, Level::flow};

size_t heaviest_of(Suspects suspects) {
  for (const Level level : levels) suspects.keep(level, suspects.heaviest_branch(level));
  return suspects.youngest();
}

}  // namespace

size_t heaviest_occupant(std::span<const Occupant> occupants) {
  return heaviest_of(Suspects(occupants));
}

std::optional<size_t> who_gives_way(const Occupant& newcomer, std::span<const Occupant> occupants) {
  const bool is_person = newcomer.flow.call_class == CallClass::interactive;
  Suspects suspects(occupants);
  for (const Level level : levels) {
    if (suspects.empty() || (level != Level::tenant && !is_person)) break;
    auto burdens = suspects.burdens(level);
    const uint64_t heaviest = suspects.heaviest_branch(level);
    const uint64_t own = branch_of(newcomer.flow, level);
    Suspects rivals = suspects;
    rivals.keep(level, heaviest);
    const size_t loser = heaviest_of(rivals);

    const double excess = burdens[heaviest] / (burdens[own] + burden_of(newcomer, level));
    if (is_person && excess > 2) return loser;
    if (level == Level::tenant) {
      constexpr double rounding = 1e-9;
      if (rivals.size() > 1 && excess > 1 + rounding) return loser;
      if (is_person && burdens[own] == 0 && occupants[loser].flow.call_class != CallClass::interactive)
        return loser;
    }
    suspects.keep(level, own);
  }
  return std::nullopt;
}

}  // namespace reprise
