#include "apps/reprise/measure/sim_faults.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include "apps/reprise/options.hpp"
#include "apps/sim/faults/campaign.hpp"
#include "schema/error.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// A broken invariant ends the process, and so the words that name its seed are kept ready.
class LastWords {
 public:
  static void install() {
    for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, &LastWords::say);
  }

  static void prepare(uint64_t seed) {
    bytes = fmt::format_to_n(words.data(), words.size(), "reprise: this happened in seed {}\n", seed).size;
  }

 private:
  static void say(int signal) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, words.data(), bytes);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }

  static inline std::array<char, 64> words{};
  static inline size_t bytes = 0;
};

}  // namespace

void add_sim_faults(CLI::App& sim) {
  const auto campaign = std::make_shared<sim::faults::Campaign>();
  constexpr uint64_t default_seeds = 200;
  CLI::App* command =
      sim.add_subcommand("faults", "Check the promises in small clusters, under seeded faults");
  const CLI::Option* seeds = add_count(*command, "--seeds", campaign->seeds, 1, UINT32_MAX,
                                       "How many to run (default: 200, or one with --seed)");
  const CLI::Option* seed = add_count(*command, "--seed", campaign->first_seed, 1, UINT32_MAX,
                                      "The first. Alone, it prints its timeline")
                                ->type_name("S");
  command->add_option("--plant", campaign->bug, "Plants a bug, which the checkers should catch")
      ->check(one_of(sim::faults::plantable_bugs()));
  command->add_flag("--json", campaign->json, "Print JSON");
  command->callback([command, campaign, seeds, seed] {
    refuse_options_before(*command);
    if (seeds->count() + seed->count() == 0) campaign->seeds = default_seeds;
    log::start(log::Level::error);
    LastWords::install();
    campaign->on_seed = &LastWords::prepare;
    // This is how CLI11 takes an exit status. It also keeps `sim`'s own callback from running.
    throw CLI::RuntimeError(sim::faults::run(*campaign) ? 0 : 1);
  });
}

}  // namespace reprise
