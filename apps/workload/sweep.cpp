#include "apps/workload/sweep.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "schema/error.hpp"

namespace reprise::workload {
namespace {

bool has_samples(const Stats& stats, std::string_view key) {
  if (key.starts_with("token_gap")) return stats.longest_token_gap_s > 0;
  return key.starts_with("task") ? stats.tasks > stats.unfinished_tasks : stats.calls > 0;
}

}  // namespace

LatencyTarget LatencyTarget::parse(std::string_view text) {
  LatencyTarget target;
  if (const size_t equals = text.find('='); equals != std::string_view::npos) {
    target.key = text.substr(0, equals);
    text.remove_prefix(equals + 1);
  }
  std::vector<std::string> times;
  for (const Metric& metric : list_metrics(Stats())) {
    if (metric.key.ends_with("_s") && !metric.key.ends_with("_per_s")) times.push_back(metric.key);
  }
  if (!std::ranges::contains(times, target.key)) {
    throw Error::invalid(
        fmt::format("--sweep must name one of {}, not {}", fmt::join(times, ", "), in_quotes(target.key)));
  }
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), target.max_s);
  if (end != text.data() + text.size() || !std::isnormal(target.max_s) || target.max_s < 0)
    throw Error::invalid("--sweep needs a number of seconds above 0, not " + in_quotes(text));
  return target;
}

Metric LatencyTarget::metric_in(const Report& report) const {
  const std::vector<Metric> metrics = list_metrics(report.all);
  const auto found = std::ranges::find(metrics, key, &Metric::key);
  ensure(found != metrics.end(), "a target names a metric");
  return *found;
}

bool LatencyTarget::is_held_by(const Report& report) const {
  return has_samples(report.all, key) && metric_in(report).value <= max_s &&
         100 * report.all.unanswered_calls <= report.all.calls;
}

std::string Sweep::summary() const {
  const std::string goal = fmt::format("{} at {:g} or less", target.key, target.max_s);
  if (runs.empty()) return "No run was finished.";
  if (most_sessions == 0) return fmt::format("No run held {}, down to {} at once.", goal, *fewest_missing);
  if (!fewest_missing)
    return fmt::format("{} sessions hold {}, and no more were tried.", most_sessions, goal);
  return fmt::format("{} sessions hold {}, and {} do not.", most_sessions, goal, *fewest_missing);
}

Sweep sweep(const LatencyTarget& target, uint32_t first, uint32_t max, const Trial& trial) {
  constexpr uint32_t resolution = 32;
  Sweep found{target};
  const uint32_t& held = found.most_sessions;
  for (uint32_t sessions = std::min(first, max);;) {
    try {
      found.runs.emplace(sessions, trial(sessions));
    } catch (const Error& error) {
      found.failure = error.within(fmt::format("the sweep ended at {} sessions", sessions));
      break;
    }
    if (target.is_held_by(found.runs.at(sessions))) {
      found.most_sessions = sessions;
    } else {
      found.fewest_missing = sessions;
    }
    const auto& missed = found.fewest_missing;
    if (missed ? *missed - held <= std::max(1U, held / resolution) : held == max) break;
    sessions = missed ? (held + *missed) / 2 : std::min(2 * held, max);
  }
  return found;
}

void write_members(JsonWriter& json, const Sweep& sweep) {
  json.key("target").object([&] { json.field(sweep.target.key, sweep.target.max_s); });
  json.field("most_sessions", sweep.most_sessions);
  json.key("fewest_missing_sessions");
  sweep.fewest_missing ? json.value(*sweep.fewest_missing) : json.value(nullptr);
  if (sweep.failure) json.field("failure", std::string_view(sweep.failure->what()));
  json.key("runs").array([&] {
    for (const Report& report : sweep.runs | std::views::values) {
      json.object([&] {
        json.field("holds", sweep.target.is_held_by(report));
        write_members(json, report);
      });
    }
  });
}

std::string as_text(const Sweep& sweep) {
  if (sweep.runs.empty()) return sweep.summary() + '\n';
  const Report& first = sweep.runs.begin()->second;
  std::string text = fmt::format("{}{}\n\n", first.is_simulated ? "Simulated: " : "", first.title);
  const auto add_row = [&](const auto&... cells) {
    text += fmt::format("{:>8}{:>18}{:>14}{:>12}{:>8}\n", cells...);
  };
  add_row("sessions", sweep.target.key, "calls_per_s", "unanswered", "holds");
  for (const auto& [sessions, report] : sweep.runs) {
    const bool is_measured = has_samples(report.all, sweep.target.key);
    add_row(sessions, is_measured ? format_number(sweep.target.metric_in(report).value) : "no samples",
            format_number(report.all.calls_per_s), report.all.unanswered_calls,
            sweep.target.is_held_by(report) ? "yes" : "no");
  }
  return fmt::format("{}\n{}\n", text, sweep.summary());
}

}  // namespace reprise::workload
