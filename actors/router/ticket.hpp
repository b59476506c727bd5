#pragma once

#include <vector>

#include "schema/error.hpp"
#include "schema/job.hpp"
#include "schema/time.hpp"

namespace reprise {

/// A job as a router sees it.
struct Ticket {
  bool is_resumed() const { return id.attempt > 0; }

  AttemptId id;
  Flow flow;
  Address session;
  uint32_t tokens = 0;
  std::vector<BlockKey> keys;
  uint32_t max_tokens = 1;
  std::vector<Address> avoid;
  Quota quota;
  bool class_is_guess = false;
  /// Whether its session is expected to make another call.
  bool will_return = false;
  Time arrived;
};

struct Assignment {
  Address worker;
  Guidance guidance;
};

/// The end of a job's wait.
struct Verdict {
  AttemptId id;
  Result<Assignment> outcome;
};

}  // namespace reprise
