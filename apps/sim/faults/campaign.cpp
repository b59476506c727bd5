#include "apps/sim/faults/campaign.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "apps/sim/faults/trial.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise::sim::faults {
namespace {

/// The sum of the trials so far.
struct Totals {
  void add(uint64_t seed, Journal journal) {
    sum.calls += journal.calls;
    sum.faults += journal.faults;
    sum.recoveries += journal.recoveries;
    sum.broken += journal.broken;
    sum.resumption = std::max(sum.resumption, journal.resumption);
    if (failed_seeds.empty()) sum.timeline = std::move(journal.timeline);
    if (!journal.is_clean()) failed_seeds.push_back(seed);
  }

  /// Its timeline is that of the first seed that failed, or else of the last.
  Journal sum;
  std::vector<uint64_t> failed_seeds;
};

template <class Kind>
auto rows_of(const Counts<Kind>& counts) {
  static constexpr auto labels = labels_of(Kind{});
  return std::views::zip(labels, counts.values);
}

std::vector<std::string> timeline_of(const Campaign& campaign, const Totals& totals) {
  if (totals.failed_seeds.empty() && campaign.seeds > 1) return {};
  const auto line = [](const Journal::Entry& entry) {
    return fmt::format("{:8.3f} s  {}", Seconds(entry.at.time_since_epoch()).count(), entry.text);
  };
  return totals.sum.timeline | std::views::transform(line) | std::ranges::to<std::vector>();
}

void print_json(const Campaign& campaign, const Totals& totals) {
  const Journal& sum = totals.sum;
  JsonWriter json;
  const auto write_counts = [&](std::string_view key, const auto& counts) {
    json.key(key).object([&] {
      for (const auto& [label, count] : rows_of(counts)) json.field(label.name, count);
    });
  };
  const auto write_list = [&](std::string_view key, const auto& items) {
    json.key(key).array([&] {
      for (const auto& item : items) json.value(item);
    });
  };
  json.object([&] {
    json.field("first_seed", campaign.first_seed);
    json.field("seeds", campaign.seeds);
    json.field("calls", sum.calls);
    json.field("longest_resumption_s", Seconds(sum.resumption).count());
    write_counts("faults", sum.faults);
    write_counts("recoveries", sum.recoveries);
    write_counts("broken", sum.broken);
    write_list("failed_seeds", totals.failed_seeds);
    write_list("timeline", timeline_of(campaign, totals));
  });
  fmt::print("{}\n", json.text());
}

void print_text(const Campaign& campaign, const Totals& totals) {
  constexpr size_t max_seeds_listed = 20;
  const Journal& sum = totals.sum;
  const auto print_counts = [](std::string_view title, const auto& counts) {
    fmt::print("\n{}\n", title);
    for (const auto& [label, count] : rows_of(counts))
      fmt::print("  {:<28}{:>10}  {}\n", label.name, count, label.meaning);
  };
  fmt::print("Simulated: seeds {} to {}, {} calls. After the last fault a new call took at most {:.2f} s.\n",
             campaign.first_seed, campaign.first_seed + campaign.seeds - 1, sum.calls,
             Seconds(sum.resumption).count());
  print_counts("Faults injected", sum.faults);
  print_counts("Recovery paths that ran", sum.recoveries);
  print_counts("Seeds that broke an invariant", sum.broken);
  const bool has_failed = !totals.failed_seeds.empty();
  const uint64_t shown = has_failed ? totals.failed_seeds.front() : campaign.first_seed;
  if (const std::vector<std::string> lines = timeline_of(campaign, totals); !lines.empty())
    fmt::print("\nSeed {}\n{}\n", shown, fmt::join(lines, "\n"));
  if (!has_failed) return fmt::print("\nEvery invariant held.\n");
  fmt::print("\nSeeds that failed: {}{}\nTo replay the first: reprise sim faults --seed {}{}\n",
             fmt::join(totals.failed_seeds | std::views::take(max_seeds_listed), ", "),
             totals.failed_seeds.size() > max_seeds_listed ? ", ..." : "", shown,
             campaign.bug.empty() ? "" : " --plant " + campaign.bug);
}

}  // namespace

std::vector<std::string> plantable_bugs() {
  constexpr auto names = names_of(Bug{});
  return {names.begin() + 1, names.end()};
}

bool run(const Campaign& campaign) {
  constexpr auto bugs = names_of(Bug{});
  const auto* named = std::ranges::find(bugs, campaign.bug);
  if (named == bugs.end()) throw Error::invalid("there is no bug named " + in_quotes(campaign.bug));
  Totals totals;
  for (uint64_t seed = campaign.first_seed; seed < campaign.first_seed + campaign.seeds; ++seed) {
    if (campaign.on_seed) campaign.on_seed(seed);
    totals.add(seed, run_trial(seed, static_cast<Bug>(named - bugs.begin())));
  }
  campaign.json ? print_json(campaign, totals) : print_text(campaign, totals);
  return totals.failed_seeds.empty();
}

}  // namespace reprise::sim::faults
