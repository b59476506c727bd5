#pragma once

#include <memory>

#include "actors/router/routing_policy.hpp"
#include "actors/runtime/actor.hpp"
#include "apps/node/cluster_spec.hpp"

/// Makes what a cluster file names, from the plug-ins that it lists. Each throws an `Error` with the file and
/// line for an unknown name, and for a setting that is wrong or that the class did not read.
namespace reprise {

void load_plugins(const ClusterSpec& cluster);

std::unique_ptr<Actor> make_plugin_actor(const PluginSpec& spec);
std::unique_ptr<RoutingPolicy> make_routing_policy(const RouterSpec& spec);

/// Loads the plug-ins, and makes and drops everything that they supply.
void check_extensions(const ClusterSpec& cluster);

}  // namespace reprise
