#include "apps/sim/faults/campaign.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "apps/sim/faults/trial.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise::sim::faults {
namespace {

/// The sum of the trials so far.
struct Findings {
  void add(uint64_t seed, Journal journal) {
    total.calls += journal.calls;
    total.faults += journal.faults;
    total.recoveries += journal.recoveries;
    total.broken += journal.broken;
    total.resumption = std::max(total.resumption, journal.resumption);
    if (failed_seeds.empty()) total.timeline = std::move(journal.timeline);
    if (!journal.is_clean()) failed_seeds.push_back(seed);
  }

  /// Its timeline is that of the first seed that failed, or else of the last.
  Journal total;
  std::vector<uint64_t> failed_seeds;
};

template <class Kind>
auto rows_of(const Counts<Kind>& counts) {
  static constexpr auto names = names_of(Kind{});
  return std::views::zip(names, counts.values);
}

std::vector<std::string> timeline_of(const Campaign& campaign, const Findings& findings) {
  if (findings.failed_seeds.empty() && campaign.seeds > 1) return {};
  const auto line = [](const Journal::Entry& entry) {
    return fmt::format("{:8.3f} s  {}", Seconds(entry.at.time_since_epoch()).count(), entry.text);
  };
  return findings.total.timeline | std::views::transform(line) | std::ranges::to<std::vector>();
}

void print_json(const Campaign& campaign, const Findings& findings) {
  const Journal& total = findings.total;
  JsonWriter json;
  const auto write_counts = [&](std::string_view key, const auto& counts) {
    json.key(key).object([&] {
      for (const auto& [name, count] : rows_of(counts)) json.field(name, count);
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
    json.field("calls", total.calls);
    json.field("longest_resumption_s", Seconds(total.resumption).count());
    write_counts("faults", total.faults);
    write_counts("recoveries", total.recoveries);
    write_counts("broken", total.broken);
    write_list("failed_seeds", findings.failed_seeds);
    write_list("timeline", timeline_of(campaign, findings));
  });
  fmt::print("{}\n", json.text());
}

void print_text(const Campaign& campaign, const Findings& findings) {
  constexpr size_t most_seeds_named = 20;
  const Journal& total = findings.total;
  const auto print_counts = [](std::string_view title, const auto& counts) {
    fmt::print("\n{}\n", title);
    for (const auto& [name, count] : rows_of(counts)) fmt::print("  {:<28}{:>10}\n", name, count);
  };
  fmt::print("Simulated: seeds {} to {}, {} calls. After the last fault a new call took at most {:.2f} s.\n",
             campaign.first_seed, campaign.first_seed + campaign.seeds - 1, total.calls,
             Seconds(total.resumption).count());
  print_counts("Faults that struck", total.faults);
  print_counts("Recovery paths that ran", total.recoveries);
  print_counts("Seeds that broke a promise", total.broken);
  const bool has_failed = !findings.failed_seeds.empty();
  const uint64_t shown = has_failed ? findings.failed_seeds.front() : campaign.first_seed;
  if (const std::vector<std::string> lines = timeline_of(campaign, findings); !lines.empty())
    fmt::print("\nSeed {}\n{}\n", shown, fmt::join(lines, "\n"));
  if (!has_failed) return fmt::print("\nEvery promise held.\n");
  fmt::print("\nSeeds that failed: {}{}\nTo replay the first: reprise sim faults --seed {}{}\n",
             fmt::join(findings.failed_seeds | std::views::take(most_seeds_named), ", "),
             findings.failed_seeds.size() > most_seeds_named ? ", ..." : "", shown,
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
  Findings findings;
  for (uint64_t seed = campaign.first_seed; seed < campaign.first_seed + campaign.seeds; ++seed) {
    if (campaign.on_seed) campaign.on_seed(seed);
    findings.add(seed, run_trial(seed, static_cast<Bug>(named - bugs.begin())));
  }
  campaign.json ? print_json(campaign, findings) : print_text(campaign, findings);
  return findings.failed_seeds.empty();
}

}  // namespace reprise::sim::faults
