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
  /// The model for which it was last ejected, if any.
  std::string failed_model;
  /// For each probe.
  Duration timeout{};
  /// Called once, on any thread.
  std::function<void(Result<std::vector<UpstreamInfo>>)> done;
};

/// An actor that finds out what an upstream is and serves, has it compute a few tokens, and ends.
std::unique_ptr<Actor> make_engine_probe(ProbeOptions options);

}  // namespace reprise
