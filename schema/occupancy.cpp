#include "schema/occupancy.hpp"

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

/// The occupants that are still in question, as the search goes down the levels.
class Suspects {
 public:
  explicit Suspects(std::span<const Occupant> occupants)
      : occupants_(occupants),
        indices_(std::views::iota(size_t{0}, occupants.size()) | std::ranges::to<std::vector>()) {}

  bool empty() const { return indices_.empty(); }
  size_t youngest() const { return indices_.back(); }

  std::map<uint64_t, double> burdens(Level level) const {
    std::map<uint64_t, double> by_branch;
    for (const size_t index : indices_) {
      by_branch[branch_of(occupants_[index].flow, level)] += burden_of(occupants_[index], level);
    }
    return by_branch;
  }

  /// Of equals, that of the youngest occupant.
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

}  // namespace

size_t heaviest_occupant(std::span<const Occupant> occupants) {
  Suspects suspects(occupants);
  for (const Level level : levels) suspects.keep(level, suspects.heaviest_branch(level));
  return suspects.youngest();
}

std::optional<size_t> who_gives_way(const Occupant& newcomer, std::span<const Occupant> occupants) {
  constexpr double margin = 2;
  Suspects suspects(occupants);
  bool found = false;
  for (const Level level : levels) {
    if (suspects.empty()) return std::nullopt;
    auto burdens = suspects.burdens(level);
    const uint64_t heaviest = suspects.heaviest_branch(level);
    const uint64_t own = branch_of(newcomer.flow, level);
    found = found || burdens[heaviest] > margin * (burdens[own] + burden_of(newcomer, level));
    suspects.keep(level, found ? heaviest : own);
  }
  return found ? std::optional(suspects.youngest()) : std::nullopt;
}

}  // namespace reprise
