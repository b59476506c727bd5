#pragma once

#include "actors/runtime/actor.hpp"
#include "actors/scaler/scaling_config.hpp"

namespace reprise {

/// The callbacks that start and stop replicas. Neither may block.
struct Provider {
  /// For any thread to call, once: with nothing, or with what went wrong.
  using Done = std::function<void(std::string failure)>;
  using Action = std::function<void(const std::string& name, Done)>;

  /// Starts a node of this name that joins the cluster. Without it, the scaler only reports its target.
  Action start;
  /// Gives back what a replica ran on, after it has drained and exited, or has failed to join. It may be
  /// empty.
  Action release;
};

/// The actor that autoscales one model's fleet. Of several for one model, the first by name is the leader and
/// acts.
///
/// Takes the events of routers and workers, sends `Dismiss`, and publishes `ScalerEvent` (cluster.capnp).
std::unique_ptr<Actor> make_scaler(ScalingConfig config, Provider provider);

}  // namespace reprise
