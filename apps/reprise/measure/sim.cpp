#include <fmt/ranges.h>

#include <atomic>
#include <fstream>
#include <future>

#include "apps/node/machine.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/measure/run_output.hpp"
#include "apps/reprise/measure/sim_variants.hpp"
#include "apps/reprise/options.hpp"
#include "apps/sim/rivals.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// Runs `simulate` for each variant on up to `threads` threads, and prints the results.
template <class Outcome>
std::vector<workload::NamedResult<Outcome>> compare(
    const std::vector<PolicyVariant>& variants, uint32_t threads, RunOutput& output,
    const std::function<Outcome(const PolicyVariant&, ProgressLine&)>& simulate) {
  std::vector<workload::NamedResult<Outcome>> results(variants.size());
  {
    ProgressLine progress(ProgressLine::Where::terminal);
    std::atomic<size_t> next = 0;
    const auto work = [&] {
      for (size_t index = next++; index < variants.size(); index = next++)
        results[index] = {variants[index].name, simulate(variants[index], progress)};
    };
    std::vector<std::future<void>> others;
    while (others.size() + 1 < std::min<size_t>(threads, variants.size()))
      others.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& other : others) other.get();
  }
  for (size_t index = 0; index < results.size(); ++index)
    output.print(results[index].result,
                 {{"policy", variants[index].policy}, {"variant", variants[index].name}});
  output.write_page(workload::as_html(results));
  return results;
}

void refuse_overwriting(const SimOptions& options, const FleetFile& file) {
  std::vector<std::string> used = options.run.traces;
  used.push_back(options.fleet_file);
  used.insert(used.end(), options.plugins.begin(), options.plugins.end());
  for (const Setting& plugin : file.plugins) used.push_back(plugin.as_path());
  refuse_to_overwrite("--calls", options.calls_file, used);
  used.push_back(options.calls_file);
  refuse_to_overwrite("--html", options.run.html_file, used);
}

void run_sim(const SimOptions& options) {
  log::start(log::Level::error);
  if (!options.calls_file.empty() && (options.run.target || options.policies.size() > 1))
    throw Error::invalid("--calls is for a single run, and so for one --policy and no --sweep");
  const FleetFile file(options.fleet_file);
  refuse_overwriting(options, file);
  std::vector<PolicyVariant> variants = variants_of(options, file);
  RunOutput output(options.run);
  std::ofstream calls;
  const auto check_calls = [&] {
    if (!calls)
      throw Error::invalid(fmt::format("cannot write {}: {}", options.calls_file, describe_errno(errno)));
  };
  if (!options.calls_file.empty()) {
    calls.open(options.calls_file);
    check_calls();
    variants.front().scenario.call_log = &calls;
  }

  // A plug-in may assume that its process has only one cluster.
  const uint32_t threads = file.plugins.empty() && options.plugins.empty() ? machine::cores() : 1;
  if (options.run.target) {
    const auto sweep = [&](const PolicyVariant& variant, ProgressLine& progress) {
      workload::Sweep found =
          options.run.sweep(variant.scenario.plan, [&](const workload::Plan& plan, uint32_t sessions) {
            return variant.run(plan, fmt::format(", {} sessions", sessions), progress);
          });
      if (found.failure && found.runs.empty()) throw Error(*found.failure);
      return found;
    };
    for (const auto& [name, found] : compare<workload::Sweep>(variants, threads, output, sweep)) {
      if (found.failure) throw found.failure->within(name);
    }
  } else {
    compare<workload::Report>(variants, threads, output,
                              [](const PolicyVariant& variant, ProgressLine& progress) {
                                return variant.run(variant.scenario.plan, "", progress);
                              });
  }
  if (calls.is_open()) calls.close();
  check_calls();
}

}  // namespace

void add_sim(CLI::App& app) {
  const auto options = std::make_shared<SimOptions>();
  CLI::App* command =
      app.add_subcommand("sim", "Simulate a fleet of GPU workers to compare routing policies and sizes");
  add_sim_faults(*command);
  options->run.add_to(*command);
  add_value(*command, "--fleet", "FILE", options->fleet_file,
            "TOML file of worker sizes and speeds, as from `bench fleet` (default: 8 workers, each "
            "Qwen3-32B on two H100s)");
  add_count(*command, "--workers", options->workers, 1, limits::simulated_workers,
            "Number of workers (default: the fleet file's, or 8)");
  add_count(*command, "--min-workers", options->min_workers, 0, limits::simulated_workers,
            "Autoscale between N workers and --workers");
  add_count(*command, "--prefill-workers", options->prefill_workers, 0, limits::simulated_workers,
            "Prefill/decode disaggregation: N of the workers only prefill long prompts");
  add_count(*command, "--host-tokens", options->host_tokens, 0, limits::kv_tokens,
            "KV cache offloaded to host RAM per worker, in tokens (default: the fleet file's, or 1,000,000)");
  add_value(*command, "--policy", "NAME", options->policies,
            fmt::format("Routing policy: reprise (default), least_loaded, a plug-in's, or a model of "
                        "another router: {}. Separate several with commas to compare them",
                        fmt::join(sim::rival_names, ", ")))
      ->delimiter(',')
      ->allow_extra_args(false);
  add_value(*command, "--plugin", "FILE", options->plugins, "Load a plug-in library")
      ->check(existing_file())
      ->allow_extra_args(false);
  command->add_flag("--pooled", options->is_pooled,
                    "Let another router's workers fetch KV blocks from each other, as Reprise's do");
  command->add_flag("--via-shards", options->is_via_shards,
                    "Simulate Reprise in front of vLLM: engines schedule first come, first served, and share "
                    "KV blocks only through cache shards");
  command
      ->add_option("--without", options->without,
                   "Turn off fair queueing or session-aware KV cache retention, to measure its effect")
      ->check(one_of({"fairness", "retention"}))
      ->allow_extra_args(false);
  add_value(*command, "--calls", "FILE", options->calls_file,
            "Write each request's routing candidates, costs and outcome as JSON lines");
  command->callback([options] { run_sim(*options); });
}

}  // namespace reprise
