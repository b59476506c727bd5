#include "apps/reprise/measure/sim_contenders.hpp"

#include <fmt/format.h>

#include "actors/cluster/plugin.hpp"
#include "apps/node/extensions.hpp"
#include "apps/sim/rivals.hpp"
#include "schema/util/file.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

namespace {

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

}  // namespace

FleetFile::FleetFile(const std::string& path) {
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

workload::Report Contender::run(const workload::Plan& plan, const std::string& stage,
                                ProgressLine& progress) const {
  sim::Scenario own = scenario;
  own.plan = plan;
  own.on_progress = [&](Seconds elapsed) {
    progress.show(fmt::format("{}{}: {:.0f} of {:.0f} s simulated", name, stage, elapsed.count(),
                              plan.duration.count()));
  };
  workload::Report report = sim::simulate(own);
  const std::optional<uint32_t> least = scenario.fleet.min_workers;
  std::string server = fmt::format("{} on {}{} worker{}", name, least ? fmt::format("{} to ", *least) : "",
                                   scenario.fleet.workers, scenario.fleet.workers == 1 ? "" : "s");
  if (const uint32_t count = scenario.fleet.prefill_workers)
    server += fmt::format(" ({} for prefill)", count);
  options.label(report, server, plan);
  return report;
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

}  // namespace reprise
