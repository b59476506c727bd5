#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "actors/upstream/upstream.hpp"

namespace reprise {

/// The configured upstreams. A key encodes all of an upstream's options, so an unchanged key is an unchanged
/// upstream.
using UpstreamList = std::map<std::string, UpstreamOptions>;
/// Registers a listener, which is called on any thread with the current list and after each change.
using UpstreamListSource = std::function<void(std::function<void(UpstreamList)> listener)>;

/// Makes the actor that keeps a worker for each model and rank of each reachable upstream. An unreachable or
/// ejected upstream is probed with backoff until it generates a token.
std::unique_ptr<Actor> make_discovery(UpstreamListSource source);

}  // namespace reprise
