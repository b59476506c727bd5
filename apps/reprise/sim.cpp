#include "apps/reprise/sim.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <fstream>
#include <future>

#include "actors/cluster/plugin.hpp"
#include "apps/node/extensions.hpp"
#include "apps/node/machine.hpp"
#include "apps/reprise/progress_line.hpp"
#include "apps/reprise/run_output.hpp"
#include "apps/reprise/sim_faults.hpp"
#include "apps/sim/rivals.hpp"
#include "apps/sim/simulate.hpp"
#include "schema/file.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

struct SimOptions {
  RunOptions run;
  std::string fleet_file;
  std::optional<uint32_t> workers;
  std::optional<uint32_t> min_workers;
  std::optional<uint32_t> prefill_workers;
  std::optional<uint32_t> host_tokens;
  std::vector<std::string> plugins;
  std::vector<std::string> policies;
  bool is_pooled = false;
  bool is_via_shards = false;
  std::vector<std::string> without;
  std::string calls_file;
};

/// A fleet file: the hardware, and what a cluster file would say of plug-ins and of the router's node.
struct FleetFile {
  explicit FleetFile(const std::string& path) {
    if (path.empty()) return;
    const Settings file = Settings::parse(read_file(path), path);
    fleet = sim::FleetSpec::read(file);
    if (const auto list = file.find("plugins")) plugins = list->as_list();
    if (const auto table = file.find("router")) router = table->as_table();
    if (const auto list = file.find("actors")) {
      for (const Setting& actor : list->as_list()) actors.push_back({actor.as_table()});
    }
    file.refuse_unknown_keys();
  }

  sim::FleetSpec fleet;
  std::vector<Setting> plugins;
  std::optional<Settings> router;
  std::vector<PluginSpec> actors;
};

/// The policy of our router that the file's table is for.
std::string policy_of(const FleetFile& file) {
  const auto named = file.router ? file.router->find("policy") : std::nullopt;
  return named ? named->as_string() : "reprise";
}

bool is_rival(const std::string& policy) {
  return std::ranges::contains(sim::rival_names, policy);
}

/// The file's table, if that is for this policy.
RouterSpec router_for(const std::string& policy, const FleetFile& file) {
  if (file.router && policy == policy_of(file)) return {file.router};
  std::vector<std::string> known{"reprise", "least_loaded"};
  for (const auto& [name, make] : routing_policies()) known.push_back(name);
  if (std::ranges::contains(known, policy)) {
    JsonWriter name;
    name.value(policy);
    return {Settings::parse("policy = " + name.text(), "--policy")};
  }
  known.insert(known.end(), sim::rival_names.begin(), sim::rival_names.end());
  throw Error::invalid(fmt::format("--policy is {}, which is neither built in nor in a --plugin; {}",
                                   in_quotes(policy), suggest(policy, known)));
}

sim::OwnRouting own_routing(const std::string& policy, const SimOptions& options, const FleetFile& file) {
  const RouterSpec router = router_for(policy, file);
  make_routing_policy(router);  // To find a mistake now.
  return {[router] { return make_routing_policy(router); }, options.is_via_shards,
          !std::ranges::contains(options.without, "fairness"),
          !std::ranges::contains(options.without, "retention")};
}

/// All but its routing.
sim::Scenario scenario_of(const SimOptions& options, const FleetFile& file) {
  sim::Scenario scenario{.fleet = file.fleet};
  sim::FleetSpec& fleet = scenario.fleet;
  fleet.workers = options.workers.value_or(fleet.workers);
  fleet.host_tokens = options.host_tokens.value_or(fleet.host_tokens);
  fleet.prefill_workers = options.prefill_workers.value_or(fleet.prefill_workers);
  if (fleet.prefill_workers >= fleet.workers) {
    throw Error::invalid(fmt::format("{} prefill workers leave none of the {} to decode",
                                     fleet.prefill_workers, fleet.workers));
  }
  const bool is_not_all_ours = options.is_via_shards || std::ranges::any_of(options.policies, is_rival);
  if (options.min_workers) fleet.min_workers = options.min_workers;
  if (fleet.min_workers > fleet.workers)
    throw Error::invalid(
        fmt::format("a floor of {} workers is above the ceiling of {}", *fleet.min_workers, fleet.workers));
  if (fleet.min_workers && (is_not_all_ours || fleet.prefill_workers > 0))
    throw Error::invalid(
        "a scaler is simulated with our router and mixed workers, so no other's, no --via-shards and no "
        "roles");
  if (fleet.prefill_workers > 0 && is_not_all_ours)
    throw Error::invalid(
        "prefill workers need our router and our workers, so no other's and no --via-shards");
  for (const PluginSpec& actor : file.actors) {
    make_plugin_actor(actor);
    const std::string type = actor.settings.at("type").as_string();
    scenario.extra_actors.push_back({{type, fmt::format("front/{}-{}", type, scenario.extra_actors.size())},
                                     [actor] { return make_plugin_actor(actor); }});
  }
  const uint32_t pool_tokens = fleet.kv_tokens / fleet.block_tokens * fleet.block_tokens;
  scenario.plan = options.run.plan(std::min(fleet.context_tokens, pool_tokens));
  return scenario;
}

/// One policy's part in a command.
struct Contender {
  workload::Report run(const workload::Plan& plan, const std::string& stage, ProgressLine& progress) const {
    sim::Scenario own = scenario;
    own.plan = plan;
    own.on_progress = [&](Seconds elapsed) {
      progress.show(fmt::format("{}{}: {:.0f} of {:.0f} s simulated", name, stage, elapsed.count(),
                                plan.duration.count()));
    };
    workload::Report report = sim::simulate(own);
    const std::optional<uint32_t> least = scenario.fleet.min_workers;
    std::string server = fmt::format("{} on {}{} workers", name, least ? fmt::format("{} to ", *least) : "",
                                     scenario.fleet.workers);
    if (const uint32_t count = scenario.fleet.prefill_workers)
      server += fmt::format(" ({} for prefill)", count);
    options.label(report, server, plan);
    return report;
  }

  const RunOptions& options;
  std::string policy;
  /// With how it is set up.
  std::string name;
  sim::Scenario scenario;
};

Contender own_contender(const std::string& policy, const SimOptions& options, const FleetFile& file) {
  std::string name = policy + (is_rival(policy) ? " in our router" : "");
  name += options.is_via_shards ? " via shards" : "";
  for (const std::string& mechanism : options.without) name += " without " + mechanism;
  return {options.run, policy, name, {.routing = own_routing(policy, options, file)}};
}

Contender rival_contender(const std::string& policy, const SimOptions& options) {
  if ((options.is_via_shards || !options.without.empty()) && std::ranges::all_of(options.policies, is_rival))
    throw Error::invalid(
        fmt::format("--via-shards and --without are for our router, and {} stands for another", policy));
  return {options.run,
          policy,
          policy + (options.is_pooled ? " (pooled)" : ""),
          {.routing = sim::RivalRouting{policy, options.is_pooled}}};
}

std::vector<Contender> contenders_of(const SimOptions& options, const FleetFile& file) {
  if (options.is_pooled && std::ranges::none_of(options.policies, is_rival))
    throw Error::invalid("--pooled is for another router, and --policy names none; our blocks always move");
  load_plugins({.plugins = file.plugins});
  for (const std::string& plugin : options.plugins) load_plugin(std::filesystem::absolute(plugin));
  if (file.router) make_routing_policy({file.router});  // To find a mistake even if it is not run.
  std::vector<Contender> contenders;
  if (options.policies.empty()) contenders.push_back(own_contender(policy_of(file), options, file));
  for (const std::string& policy : options.policies)
    contenders.push_back(is_rival(policy) ? rival_contender(policy, options)
                                          : own_contender(policy, options, file));
  // Last, since a trace takes a while to read.
  sim::Scenario common = scenario_of(options, file);
  for (const std::string& note : notes_on_scale(common.plan)) fmt::print(stderr, "reprise: {}\n", note);
  for (Contender& contender : contenders) {
    common.routing = contender.scenario.routing;
    contender.scenario = common;
  }
  return contenders;
}

/// Has `find` run for each contender, on so many threads, and reports what it gives.
template <class Finding>
std::vector<workload::Named<Finding>> compare(
    const std::vector<Contender>& contenders, uint32_t threads, RunOutput& output,
    const std::function<Finding(const Contender&, ProgressLine&)>& find) {
  std::vector<workload::Named<Finding>> findings(contenders.size());
  {
    ProgressLine progress(ProgressLine::Where::terminal);
    std::atomic<size_t> next = 0;
    const auto work = [&] {
      for (size_t index = next++; index < contenders.size(); index = next++)
        findings[index] = {contenders[index].name, find(contenders[index], progress)};
    };
    std::vector<std::future<void>> others;
    while (others.size() + 1 < std::min<size_t>(threads, contenders.size()))
      others.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& other : others) other.get();
  }
  for (size_t index = 0; index < findings.size(); ++index)
    output.print(findings[index].finding,
                 {{"policy", contenders[index].policy}, {"variant", contenders[index].name}});
  output.write_page(workload::as_html(findings));
  return findings;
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
  std::vector<Contender> contenders = contenders_of(options, file);
  RunOutput output(options.run);
  std::ofstream calls;
  const auto check_calls = [&] {
    if (!calls)
      throw Error::invalid(fmt::format("cannot write {}: {}", options.calls_file, describe_errno(errno)));
  };
  if (!options.calls_file.empty()) {
    calls.open(options.calls_file);
    check_calls();
    contenders.front().scenario.call_log = &calls;
  }

  // A plug-in need not expect a second cluster in its process.
  const uint32_t threads = file.plugins.empty() && options.plugins.empty() ? machine::cores() : 1;
  if (options.run.target) {
    const auto sweep = [&](const Contender& contender, ProgressLine& progress) {
      workload::Sweep found =
          options.run.sweep(contender.scenario.plan, [&](const workload::Plan& plan, uint32_t sessions) {
            return contender.run(plan, fmt::format(", {} sessions", sessions), progress);
          });
      if (found.failure && found.runs.empty()) throw Error(*found.failure);
      return found;
    };
    for (const auto& [name, found] : compare<workload::Sweep>(contenders, threads, output, sweep)) {
      if (found.failure) throw found.failure->within(name);
    }
  } else {
    compare<workload::Report>(contenders, threads, output,
                              [](const Contender& contender, ProgressLine& progress) {
                                return contender.run(contender.scenario.plan, "", progress);
                              });
  }
  if (calls.is_open()) calls.close();
  check_calls();
}

}  // namespace

void add_sim(CLI::App& app) {
  const auto options = std::make_shared<SimOptions>();
  CLI::App* command = app.add_subcommand("sim", "Run traffic through a simulated fleet, on virtual time");
  add_sim_faults(*command);
  options->run.add_to(*command);
  command
      ->add_option("--fleet", options->fleet_file,
                   "Describes the workers (default: 8 of Qwen3-32B on two H100s)")
      ->type_name("FILE");
  command->add_option("--workers", options->workers, "In place of the fleet's")
      ->type_name("N")
      ->check(CLI::Range(1U, limits::simulated_workers).description(""));
  command
      ->add_option("--min-workers", options->min_workers, "Has a scaler keep between so many and --workers")
      ->type_name("N")
      ->check(CLI::Range(0U, limits::simulated_workers).description(""));
  command
      ->add_option("--prefill-workers", options->prefill_workers, "So many of them only compute long prompts")
      ->type_name("N")
      ->check(CLI::Range(0U, limits::simulated_workers).description(""));
  command->add_option("--host-tokens", options->host_tokens, "For each worker, in place of the fleet's")
      ->type_name("N")
      ->check(CLI::Range(0U, limits::kv_tokens).description(""));
  command
      ->add_option("--policy", options->policies,
                   fmt::format("reprise (the default), least_loaded, a plug-in's, or another router: {}. "
                               "Several run side by side",
                               fmt::join(sim::rival_names, ", ")))
      ->type_name("NAME")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_option("--plugin", options->plugins, "A library to load")
      ->type_name("FILE")
      ->check(CLI::ExistingFile.description(""))
      ->allow_extra_args(false);
  command->add_flag("--pooled", options->is_pooled,
                    "Lets another router's blocks move between workers, as ours do");
  command->add_flag("--via-shards", options->is_via_shards,
                    "As in front of vLLM: our blocks move only through shards");
  command->add_option("--without", options->without, "Switches a mechanism of ours off")
      ->check(CLI::IsMember({"fairness", "retention"}))
      ->allow_extra_args(false);
  command
      ->add_option("--calls", options->calls_file,
                   "Writes each call's candidates, costs and outcome as JSON lines")
      ->type_name("FILE");
  command->callback([options] { run_sim(*options); });
}

}  // namespace reprise
