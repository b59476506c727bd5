#include <unistd.h>

#include <array>
#include <csignal>

#include "apps/reprise/commands.hpp"
#include "apps/reprise/options.hpp"
#include "apps/sim/faults/campaign.hpp"
#include "schema/error.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// What the crash handler prints. It is formatted in advance, to be signal-safe.
std::array<char, 64> crash_text{};
size_t crash_text_bytes = 0;

void set_crash_seed(uint64_t seed) {
  crash_text_bytes =
      fmt::format_to_n(crash_text.data(), crash_text.size(), "reprise: this happened in seed {}\n", seed)
          .size;
}

void on_crash(int signal) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, crash_text.data(), crash_text_bytes);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void add_sim_faults(CLI::App& sim) {
  const auto campaign = std::make_shared<sim::faults::Campaign>();
  constexpr uint64_t default_seeds = 200;
  CLI::App* command =
      sim.add_subcommand("faults", "Inject faults into small simulated clusters and check their invariants");
  const CLI::Option* seeds = add_count(*command, "--seeds", campaign->seeds, 1, UINT32_MAX,
                                       "Number of seeds to run (default: 200, or 1 with --seed)");
  const CLI::Option* seed = add_count(*command, "--seed", campaign->first_seed, 1, UINT32_MAX,
                                      "First seed (default: 1). A run of one seed prints its timeline")
                                ->type_name("S");
  command->add_option("--plant", campaign->bug, "Inject a known bug, to test that the checks catch it")
      ->check(one_of(sim::faults::plantable_bugs()));
  command->add_flag("--json", campaign->json, "Print JSON");
  command->callback([command, campaign, seeds, seed] {
    refuse_options_before(*command);
    if (seeds->count() + seed->count() == 0) campaign->seeds = default_seeds;
    log::start(log::Level::error);
    for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, on_crash);
    campaign->on_seed = set_crash_seed;
    // This is how CLI11 takes an exit status. It also keeps `sim`'s own callback from running.
    throw CLI::RuntimeError(sim::faults::run(*campaign) ? 0 : 1);
  });
}

}  // namespace reprise
