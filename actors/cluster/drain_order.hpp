#pragma once

#include <algorithm>
#include <array>

#include "actors/runtime/supervisor.hpp"

namespace reprise {

/// How a node drains: gateways, clients and plug-ins first, and then each actor before those that it calls.
inline DrainPolicy node_drain_policy(std::function<void()> on_empty,
                                     Duration timeout = tuning::drain_timeout) {
  const auto phase = [](const Member& child) -> size_t {
    constexpr std::array later{role::scaler, role::discovery, role::worker,
                               role::shard,  role::router,    role::session_host};
    const auto* const found = std::ranges::find(later, child.role);
    return found == later.end() ? 0 : 1 + (found - later.begin());
  };
  const auto is_auxiliary = [](const Member& child) {
    return child.role == role::session_host || child.role == role::probe;
  };
  return {timeout, phase, is_auxiliary, std::move(on_empty)};
}

}  // namespace reprise
