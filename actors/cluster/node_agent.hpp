#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "transport/transport.hpp"

namespace reprise {

/// The actor that represents a node (cluster.capnp). It dials `seeds` for ever, and the nodes that its peers
/// report until they have long been gone. `transport` is null for a standalone node. `shut_down` must make
/// another thread end the node.
std::unique_ptr<Actor> make_node_agent(Transport* transport, std::vector<std::string> seeds,
                                       std::function<void()> shut_down);

}  // namespace reprise
