#pragma once

#include <functional>
#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/text/text_model.hpp"
#include "apps/sim/call_log.hpp"
#include "apps/workload/load_generator.hpp"

namespace reprise::sim {

struct DriverOptions {
  std::shared_ptr<const TextModel> model;
  /// The gateway's latency before a call reaches its session: per call, and per prompt token.
  Seconds call_delay{};
  Seconds token_delay{};
  /// If false, all calls share one flow and one class.
  bool has_fairness = true;
  bool has_retention = true;
  /// May be null.
  CallLog* log = nullptr;
  /// Called with the run's length when it ends.
  std::function<void(Seconds)> on_over;
};

/// An actor that makes a load generator's calls, as a gateway would, with a session for each conversation.
std::unique_ptr<Actor> make_driver(workload::LoadGenerator& generator, DriverOptions options);

}  // namespace reprise::sim
