#pragma once

#include "actors/router/routing_policy.hpp"

/// Policies that do not look at the cache. With `fetch`, blocks follow the job to wherever it goes.
namespace reprise {

/// Takes in turn the workers that have room.
std::unique_ptr<RoutingPolicy> make_round_robin(bool fetch);
/// Takes the worker with the fewest sequences, and of those the one with the fewest prompt tokens to compute.
std::unique_ptr<RoutingPolicy> make_least_loaded(bool fetch);
/// Keeps each session on one worker, by rendezvous hashing, and waits for it to have room.
std::unique_ptr<RoutingPolicy> make_sticky_sessions(bool fetch);

}  // namespace reprise
