#pragma once

#include "apps/bench/server.hpp"
#include "apps/workload/load_generator.hpp"

namespace reprise::bench {

struct LiveProgress {
  Seconds elapsed{};
  size_t open_calls = 0;
  size_t answered_calls = 0;
  size_t failed_calls = 0;
  size_t refusals = 0;
};

struct LiveRun {
  /// It has no title.
  workload::Report report;
  /// Why the report is not that of a whole run: a stop request, or a server that died or answered nothing.
  std::optional<Error> failure;
  bool is_cut_short = false;
};

/// Runs a plan in real time. Throws an `Error` if it ends before any call was measured.
LiveRun run_live(const Server& server, const workload::Plan& plan, const std::stop_token& stop,
                 const std::function<void(const LiveProgress&)>& on_progress);

}  // namespace reprise::bench
