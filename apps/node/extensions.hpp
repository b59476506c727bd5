#pragma once

#include <memory>

#include "actors/router/routing_policy.hpp"
#include "actors/runtime/actor.hpp"
#include "apps/node/cluster_spec.hpp"

/// Makes the actors and routing policies that a cluster file names, built in or from its plug-ins. Each
/// function throws an `Error` with the file and line for an unknown name, and for a setting that is wrong or
/// unread.
namespace reprise {

void load_plugins(const ClusterSpec& cluster);

std::unique_ptr<Actor> make_plugin_actor(const PluginSpec& spec);
std::unique_ptr<RoutingPolicy> make_routing_policy(const RouterSpec& spec);

/// Loads the plug-ins, and constructs each actor and policy once to check its settings.
void check_extensions(const ClusterSpec& cluster);

}  // namespace reprise
