#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/workload/load_generator.hpp"
#include "apps/workload/sweep.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name
class App;
}

namespace reprise {

/// A sentence for each workload that was shrunk to fit.
std::vector<std::string> notes_on_scale(const workload::Plan& plan);

/// The options that `sim` and `bench` share: the traffic to send, and the report's format.
struct RunOptions {
  void add_to(CLI::App& command);

  /// Reads or makes the workloads, scaled to fit. Throws an `Error` if one cannot be read.
  workload::Plan plan(uint32_t context_tokens) const;
  /// Sets the report's title, seed, price and notes.
  void label(workload::Report& report, const std::string& server, const workload::Plan& plan) const;
  /// Finds the most sessions that meet `target`, by running the plan with different session counts.
  workload::Sweep sweep(workload::Plan plan,
                        const std::function<workload::Report(const workload::Plan&, uint32_t)>& run) const;

  std::vector<std::string> traces;
  std::vector<std::string> generated;
  std::optional<uint32_t> sessions;
  /// For a workload without timestamps, if `sessions` is not given.
  uint32_t default_sessions = 72;
  uint64_t seed = 1;
  double duration_s = 3600;
  std::optional<double> warm_up_s;
  double overtime_s = 300;
  double longest_pause_s = 600;
  double speed = 1;
  std::optional<double> price_per_worker_hour;
  std::optional<workload::LatencyTarget> target;
  uint32_t max_sessions = 16'384;
  bool json = false;
  std::string html_file;
};

}  // namespace reprise
