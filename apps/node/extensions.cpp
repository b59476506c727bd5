#include "apps/node/extensions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/cluster/plugin.hpp"
#include "apps/node/built_in_policies.hpp"

namespace reprise {
namespace {

template <class Base>
std::unique_ptr<Base> make_named(const Catalogue<Base>& catalogue, const Setting& name,
                                 const Settings& settings, std::vector<std::string> known) {
  const auto found = catalogue.find(name.as_string());
  if (found == catalogue.end()) {
    for (const auto& [registered, make] : catalogue) known.push_back(registered);
    throw name.invalid(fmt::format("is {}, which is neither built in nor in a library under `plugins`; {}",
                                   in_quotes(name.as_string()), suggest(name.as_string(), known)));
  }
  std::unique_ptr<Base> made;
  try {
    made = found->second(settings);
  } catch (const Error&) {
    throw;
  } catch (...) {
    throw name.invalid(fmt::format("is {}, whose constructor failed: {}", in_quotes(name.as_string()),
                                   describe_current_exception()));
  }
  settings.refuse_unknown_keys();
  return made;
}

template <class Base>
void refuse_clashes(const Setting& plugin, const Catalogue<Base>& catalogue, const auto& built_in) {
  for (const auto& [name, make] : catalogue) {
    if (catalogue.count(name) > 1 || std::ranges::contains(built_in, name)) {
      throw plugin.invalid(
          fmt::format("has a library that registers {}, which is taken; rename it there", in_quotes(name)));
    }
  }
}

}  // namespace

void load_plugins(const ClusterSpec& cluster) {
  for (const Setting& plugin : cluster.plugins) {
    const std::filesystem::path library = plugin.as_path();
    if (!std::filesystem::exists(library)) {
      throw plugin.invalid(
          fmt::format("names {}, which does not exist; build it, or fix the path", library.string()));
    }
    try {
      load_plugin(library);
    } catch (const Error& error) {
      throw plugin.invalid(
          fmt::format("has a library that does not load: {}; build it against this Reprise", error.what()));
    }
    refuse_clashes(plugin, actor_types(),
                   std::array{std::string_view(), role::gateway, role::node, role::router, role::session_host,
                              role::shard, role::supervisor, role::worker, role::upstream, role::discovery,
                              role::connector, role::scaler, role::probe});
    refuse_clashes(plugin, routing_policies(), built_in_policy_names());
  }
}

std::unique_ptr<Actor> make_plugin_actor(const PluginSpec& spec) {
  return make_named(actor_types(), spec.settings.at("type"), spec.settings,
                    {"gateway", "router", "scaler", "shard", "worker"});
}

std::unique_ptr<RoutingPolicy> make_routing_policy(const RouterSpec& spec) {
  const auto name = spec.settings ? spec.settings->find("policy") : std::nullopt;
  const auto* const built_in =
      std::ranges::find(built_in_policies, name ? name->as_string() : spec.policy, &BuiltInPolicy::name);
  if (built_in == built_in_policies.end())
    return make_named(routing_policies(), name.value(), *spec.settings, built_in_policy_names());
  if (!spec.settings) return built_in->make(true);
  const bool flag = spec.settings->find(built_in->flag).transform(&Setting::as_bool).value_or(true);
  spec.settings->refuse_unknown_keys();
  return built_in->make(flag);
}

void check_extensions(const ClusterSpec& cluster) {
  load_plugins(cluster);
  for (const NodeSpec& node : cluster.nodes) {
    for (const ActorSpec& actor : node.actors) {
      if (const auto* plugin = std::get_if<PluginSpec>(&actor.details)) make_plugin_actor(*plugin);
      if (const auto* router = std::get_if<RouterSpec>(&actor.details)) make_routing_policy(*router);
    }
  }
}

}  // namespace reprise
