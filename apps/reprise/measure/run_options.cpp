#include "apps/reprise/measure/run_options.hpp"

#include <fmt/ranges.h>

#include "apps/reprise/options.hpp"
#include "apps/workload/generators.hpp"
#include "apps/workload/traces.hpp"
#include "schema/limits.hpp"

namespace reprise {

void RunOptions::add_to(CLI::App& command) {
  add_value(command, "--trace", "PATH", traces,
            "Replay a trace from a file, folder or archive. Repeat to mix several")
      ->allow_extra_args(false);
  command
      .add_option("--generate", generated,
                  "Generate synthetic traffic (default: agent, if there is no trace)")
      ->check(one_of({workload::generated_kinds.begin(), workload::generated_kinds.end()}))
      ->allow_extra_args(false);
  add_count(command, "--sessions", sessions, 1, limits::simulated_sessions,
            fmt::format("Concurrent sessions (default: {}, or a trace's own timestamps)", default_sessions));
  add_count(command, "--seed", seed, 0, UINT64_MAX, "Random seed of the traffic")->capture_default_str();
  add_number(command, "--duration", duration_s, 0.001, limits::run_seconds, "Length of the run, in seconds")
      ->capture_default_str();
  add_number(command, "--warm-up", warm_up_s, 0, limits::run_seconds,
             "Seconds at the start that are not measured (default: the workload's own, or --duration / 4)");
  add_number(command, "--overtime", overtime_s, 0, limits::run_seconds,
             "Seconds to wait after --duration for measured requests to finish")
      ->capture_default_str();
  add_number(command, "--longest-pause", longest_pause_s, 0, limits::run_seconds,
             "Cap on the time between a session's turns, in seconds")
      ->capture_default_str();
  add_number(command, "--speed", speed, 0.001, 1e6,
             "Divide timestamps and the time between turns by this factor")
      ->capture_default_str();
  add_number(command, "--price", price_per_worker_hour, 0, limits::highest_price,
             "Price per worker-hour, to compute the cost per task");
  const auto set_target = [this](const std::string& text) { target = workload::LatencyTarget::parse(text); };
  CLI::Option* sweeps =
      add_parsed(command, "--sweep", "[KEY=]SECONDS", set_target,
                 "Find the most sessions that meet this latency target (default KEY: ttft_p90_s)");
  add_count(command, "--most-sessions", max_sessions, 1, limits::simulated_sessions,
            "Maximum sessions that --sweep tries")
      ->capture_default_str()
      ->needs(sweeps);
  command.add_flag("--json", json, "Print JSON");
  add_value(command, "--html", "FILE", html_file, "Write the report as an HTML page with plots");
}

workload::Plan RunOptions::plan(uint32_t context_tokens) const {
  std::vector<workload::Workload> workloads;
  workloads.reserve(traces.size() + generated.size());
  for (const std::string& trace : traces) workloads.push_back(workload::read_trace(trace));
  for (const std::string& kind : generated) workloads.push_back(workload::generate(kind, seed));
  if (workloads.empty()) workloads.push_back(workload::generate("agent", seed));

  workload::Plan plan{.seed = seed,
                      .warm_up = warm_up_s ? Seconds(*warm_up_s)
                                           : workloads.front().warm_up.value_or(Seconds(duration_s / 4)),
                      .duration = Seconds(duration_s),
                      .overtime = Seconds(overtime_s),
                      .longest_pause = Seconds(longest_pause_s),
                      .speed = speed};
  if (plan.warm_up >= plan.duration) throw Error::invalid("--warm-up must be shorter than --duration");
  for (workload::Workload& workload : workloads) {
    workload.fit_to(context_tokens);
    // In a mix, `--sessions` applies only to the workloads without timestamps.
    const bool follows_timestamps =
        workload.has_arrival_times && ((!sessions && !target) || workloads.size() > 1);
    plan.sources.push_back({std::make_shared<const workload::Workload>(std::move(workload)),
                            follows_timestamps ? 0 : sessions.value_or(default_sessions)});
  }
  if (target && std::ranges::all_of(plan.sources, std::logical_not(), &workload::TrafficSource::sessions))
    throw Error::invalid(
        "--sweep has no sessions to vary, since each of these workloads follows its own timestamps");
  return plan;
}

workload::Sweep RunOptions::sweep(
    workload::Plan plan, const std::function<workload::Report(const workload::Plan&, uint32_t)>& run) const {
  return workload::sweep(*target, sessions.value_or(default_sessions), max_sessions, [&](uint32_t count) {
    for (workload::TrafficSource& source : plan.sources) source.sessions = source.sessions == 0 ? 0 : count;
    return run(plan, count);
  });
}

std::vector<std::string> notes_on_scale(const workload::Plan& plan) {
  std::vector<std::string> notes;
  for (const auto& [workload, count] : plan.sources) {
    if (workload->scale == 1) continue;
    notes.push_back(
        fmt::format("The prompts and replies of {} are scaled by {:.3g}, so that its longest call fits.",
                    in_quotes(workload->name), workload->scale));
  }
  return notes;
}

void RunOptions::label(workload::Report& report, const std::string& server,
                       const workload::Plan& plan) const {
  std::vector<std::string> parts;
  for (const auto& [workload, count] : plan.sources) {
    const std::string name = in_quotes(workload->name);
    const std::string amount = target ? "" : fmt::format("{} ", count);
    parts.push_back(count == 0 ? name + " by its timetable" : fmt::format("{}sessions of {}", amount, name));
    if (workload->scale < 1) parts.back() += fmt::format(" scaled by {:.3g}", workload->scale);
    report.scale = std::min(report.scale, workload->scale);
    report.sessions = std::max(report.sessions, count);
  }
  report.title = fmt::format("{}, {}, seed {}", server, fmt::join(parts, " and "), plan.seed);
  report.seed = plan.seed;
  report.price_per_worker_hour = price_per_worker_hour;
  std::ranges::move(notes_on_scale(plan), std::back_inserter(report.notes));
}

}  // namespace reprise
