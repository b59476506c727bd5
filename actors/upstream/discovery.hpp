#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "actors/upstream/upstream.hpp"

namespace reprise {

/// The upstreams that there should be. A key says all that their options do, so one that stays is the same
/// one.
using Roster = std::map<std::string, UpstreamOptions>;
/// Is given what to call, on any thread, with the roster as it is now and whenever it changes.
using RosterSource = std::function<void(std::function<void(Roster)> listener)>;

/// An actor that keeps a worker for each model and rank of each upstream that answers. One that does not, or
/// that has been ejected, is surveyed again and again until it computes a token.
std::unique_ptr<Actor> make_keeper(RosterSource source);

}  // namespace reprise
