#pragma once

#include "actors/runtime/actor.hpp"
#include "apps/net/http_server.hpp"

namespace reprise {

/// An actor that answers any request with 200 while every worker of its node takes calls, and else with 503.
/// It is to be started after them, and ends first when the node drains.
std::unique_ptr<Actor> make_probe(HttpServer& server);

}  // namespace reprise
