#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"

namespace reprise {

/// An actor that requests the drain of the named node, actor or upstream, and ends. It calls `done` once the
/// drain has begun, or with the reason why it cannot.
std::unique_ptr<Actor> make_drain_request(std::string name,
                                          std::move_only_function<void(const Result<void>&)> done);

}  // namespace reprise
