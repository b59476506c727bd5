#include "apps/workload/html.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/workload/plots.hpp"

namespace reprise::workload {
namespace {

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta name="viewport" content="width=device-width"/>
<style>
body { font: 15px/1.5 sans-serif; color: #222; background: #fff; max-width: 1000px; margin: 2em auto; padding: 0 1em }
svg { max-width: 100%; margin-top: 1em; vertical-align: top }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
td, th { padding: 2px 12px; border-bottom: 1px solid #ddd; text-align: right }
td:first-child { text-align: left; white-space: nowrap }
</style>
)";

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, escape_markup(text));
}

std::string page(std::string_view title, bool is_simulated, const std::string& body) {
  const std::string heading = fmt::format("{}, {}", title, is_simulated ? "simulated" : "measured");
  const char* origin = is_simulated ? "Every figure here is simulated by reprise sim, and none is measured."
                                    : "Measured on a live server by reprise bench.";
  return fmt::format("{}{}\n</head>\n<body>\n{}\n{}\n{}</body>\n</html>\n", page_head,
                     element("title", heading), element("h1", heading), element("p", origin), body);
}

/// Each plot says that it is simulated, since it may be copied out of its page.
std::string plot_title(std::string_view title, bool is_simulated) {
  return fmt::format("{}{}", title, is_simulated ? ", simulated" : "");
}

std::optional<double> value_at(const std::vector<Metric>& metrics, std::string_view key) {
  const auto found = std::ranges::find(metrics, key, &Metric::key);
  return found == metrics.end() ? std::nullopt : std::optional(found->value);
}

std::string table_of(const std::vector<Column>& columns) {
  std::string html = "<table>\n<tr><th></th>";
  const std::vector<Metric>* longest = &columns.front().metrics;
  for (const Column& column : columns) {
    html += element("th", column.name);
    if (column.metrics.size() > longest->size()) longest = &column.metrics;
  }
  for (const Metric& row : *longest) {
    html += "</tr>\n<tr>" + element("td", row.label);
    for (const Column& column : columns)
      html += element("td", value_at(column.metrics, row.key).transform(format_number).value_or(""));
  }
  return html + "</tr>\n</table>\n";
}

std::string remarks_on(const Report& report, const std::string& owner) {
  std::string html;
  for (const std::string& remark : remarks_of(report))
    html += element("p", fmt::format("{}: {}", owner, remark)) + '\n';
  return html;
}

std::string bar_plots(const std::vector<Column>& columns, bool is_simulated) {
  std::string html;
  const auto add = [&](const char* title, const char* key_form, const std::vector<std::string>& groups) {
    BarPlot plot{plot_title(title, is_simulated), groups};
    for (const Column& column : columns) {
      Bars& bars = plot.series.emplace_back(column.name);
      for (const std::string& group : groups) {
        const auto value = value_at(column.metrics, fmt::format(fmt::runtime(key_form), group));
        if (!value) return;
        bars.values.push_back(*value);
      }
    }
    html += as_svg(plot);
  };
  const std::vector<std::string> ranks{"p50", "p90", "p99", "mean"};
  add("Time to first token (s)", "ttft_{}_s", ranks);
  add("Inter-token latency (s)", "token_gap_{}_s", ranks);
  add("Time to finish a task (s)", "task_{}_s", ranks);
  add("Prompt tokens and their reuse", "{}_tokens", {"prompt", "ideal", "cached"});
  return html;
}

/// Empty if no run has the metric.
std::string plot_over_sessions(std::span<const NamedResult<Sweep>> sweeps, std::string_view key) {
  const LatencyTarget& target = sweeps.front().result.target;
  LinePlot plot{.x_label = "Sessions", .is_logarithmic = key == target.key};
  if (key == target.key) plot.target = target.max_s;
  for (const auto& [name, sweep] : sweeps) {
    Line& line = plot.lines.emplace_back(name);
    for (const auto& [sessions, report] : sweep.runs) {
      for (const Metric& metric : list_metrics(report)) {
        if (metric.key != key) continue;
        plot.title = plot_title(metric.label, report.is_simulated);
        line.points.push_back({static_cast<double>(sessions), metric.value});
      }
    }
  }
  return plot.title.empty() ? "" : as_svg(plot);
}

}  // namespace

std::string as_html(std::span<const NamedResult<Report>> reports) {
  const bool is_simulated = reports.front().result.is_simulated;
  std::string body;
  std::vector<Column> columns;
  for (const auto& [name, report] : reports) {
    body += element("p", report.title) + '\n' + remarks_on(report, name);
    for (Column& column : columns_of(report)) {
      const std::string owner = report.by_class.size() > 1 ? name + ": " + column.name : name;
      columns.push_back({owner, std::move(column.metrics)});
    }
  }
  return page("Latency and reuse", is_simulated, body + bar_plots(columns, is_simulated) + table_of(columns));
}

std::string as_html(std::span<const NamedResult<Sweep>> sweeps) {
  std::string body;
  for (const auto& [name, sweep] : sweeps)
    body += fmt::format("<p>{}: {}</p>\n", element("b", name), escape_markup(sweep.summary()));
  const std::string& key = sweeps.front().result.target.key;
  body += plot_over_sessions(sweeps, key);
  for (const std::string_view other : {"calls_per_s", "reuse_of_ideal", "task_mean_s"})
    body += other == key ? "" : plot_over_sessions(sweeps, other);

  bool is_simulated = false;
  for (const auto& [name, sweep] : sweeps) {
    if (sweep.runs.empty()) continue;
    body += element("h2", name) + element("p", sweep.runs.begin()->second.title) + '\n';
    std::vector<Column> columns;
    for (const auto& [sessions, report] : sweep.runs) {
      is_simulated |= report.is_simulated;
      const std::string heading = fmt::format("{} at once", sessions);
      body += remarks_on(report, heading);
      columns.push_back(
          {heading + (sweep.target.is_held_by(report) ? ", held" : ", missed"), list_metrics(report)});
    }
    body += table_of(columns);
  }
  return page("The most sessions that hold a target", is_simulated, body);
}

}  // namespace reprise::workload
