#pragma once

#include "actors/runtime/actor.hpp"
#include "actors/scaler/scaling_config.hpp"

namespace reprise {

/// What starts and stops replicas. Neither call may block.
struct Provider {
  /// For any thread to call, once: with nothing, or with what went wrong.
  using Done = std::function<void(std::string failure)>;
  using Action = std::function<void(const std::string& name, Done)>;

  /// Has a node of this name join the cluster. Without it, the scaler only says what it wants.
  Action start;
  /// Gives back what a replica ran on, after it has drained and exited, or has failed to join. It may be
  /// empty.
  Action release;
};

/// An actor that sizes the fleet of the model that it is a member for. Of several, the first by name acts.
///
/// Takes the events of routers and workers, sends `Dismiss`, and publishes `ScalerEvent` (cluster.capnp).
std::unique_ptr<Actor> make_scaler(ScalingConfig terms, Provider provider);

}  // namespace reprise
