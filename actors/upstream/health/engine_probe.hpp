#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "actors/upstream/health/upstream_info.hpp"
#include "actors/upstream/http_client.hpp"

namespace reprise {

struct ProbeOptions {
  std::shared_ptr<HttpClient> client;
  /// The one model to serve of those that it lists, or empty for all.
  std::string model;
  /// The model for which the upstream was last ejected, if any.
  std::string failed_model;
  /// For each probe request.
  Duration timeout{};
  /// Called once, on any thread.
  std::function<void(Result<std::vector<UpstreamInfo>>)> done;
};

/// Makes an actor that detects an upstream's engine, models and features with a few one-token requests, and
/// then ends.
std::unique_ptr<Actor> make_engine_probe(ProbeOptions options);

}  // namespace reprise
