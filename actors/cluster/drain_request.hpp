#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"

namespace reprise {

/// An actor that has the node, actor or upstream of this name drained, and ends. It calls `done` once that
/// has begun, or with the reason why it cannot.
std::unique_ptr<Actor> make_dismissal(std::string name,
                                      std::move_only_function<void(const Result<void>&)> done);

}  // namespace reprise
