#pragma once

#include <map>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "actors/router/routing_policy.hpp"
#include "apps/workload/run_recorder.hpp"
#include "schema/call.hpp"

namespace reprise::sim {

/// A routing decision: the candidates that a router compared for a job, and its choice.
struct Decision {
  struct Option {
    std::string worker;
    ByTier<uint32_t> tokens;
    uint32_t sequences = 0;
    bool has_room = true;
    /// In a rival's own unit, or else in predicted seconds.
    double cost = 0;
  };

  std::vector<Option> options;
  size_t chosen = 0;
  Seconds waited{};
};

/// Writes a line of JSON for each attempt at a call.
class CallLog {
 public:
  explicit CallLog(std::ostream& out) : out_(out) {}

  /// Replaces an earlier decision for the same call.
  void note(CallId call, Decision decision) { decisions_[call] = std::move(decision); }
  /// `outcome` is null if the run ended before the call.
  void write(CallId call, uint64_t conversation, const workload::CallRecord& record,
             const Result<Usage>* outcome);

 private:
  std::ostream& out_;
  std::map<CallId, Decision> decisions_;
};

/// Wraps `policy` so that its decisions are recorded in `log`.
std::unique_ptr<RoutingPolicy> logged(std::unique_ptr<RoutingPolicy> policy, CallLog& log);

}  // namespace reprise::sim
