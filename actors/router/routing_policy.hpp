#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "schema/job.hpp"
#include "schema/time.hpp"

namespace reprise {

/// A job that waits for a worker.
struct RouteRequest {
  AttemptId id;
  Flow flow;
  uint32_t tokens = 0;
  /// The keys of its full blocks.
  std::span<const BlockKey> keys;
  Duration waited{};
};

/// A worker of the job's model whose context the job fits.
struct Candidate {
  std::string_view name;
  /// As it last reported, plus the jobs sent to it since.
  Load load;
  /// How many of the job's leading tokens it holds, or is about to compute for other jobs.
  uint32_t cached_tokens = 0;
  /// Whether it would start on the job now.
  bool has_room = false;
};

struct Route {
  /// An index into the candidates. If that worker has no room, the job waits and is offered again.
  size_t worker = 0;
  /// Another candidate, from which the worker first fetches what it lacks of the job's prefix. Whatever does
  /// not come, it computes.
  std::optional<size_t> source;
};

/// Decides where a job goes. It is asked whenever a job arrives or a worker's load changes, in the fair order
/// of the waiting jobs, and only while some candidate has room.
class RoutingPolicy {
 public:
  virtual ~RoutingPolicy() = default;

  /// Nothing defers the job: it is offered again at the next change, or within 50 ms.
  virtual std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) = 0;
};

}  // namespace reprise
