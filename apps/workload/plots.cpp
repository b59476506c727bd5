#include "apps/workload/plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "actors/text/reply_text.hpp"
#include "apps/workload/report.hpp"

namespace reprise::workload {
namespace {

/// In pixels. The legend lies below the frame.
namespace frame {
constexpr double left = 64;
constexpr double right = 460;
constexpr double top = 44;
constexpr double bottom = 250;
}  // namespace frame

/// Okabe and Ito's, which the colour-blind can tell apart.
const char* colour(size_t series) {
  constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
  return colours.at(series % colours.size());
}

/// An axis whose round ticks span some values.
class Axis {
 public:
  Axis(const std::vector<double>& values, bool is_logarithmic) : is_logarithmic_(is_logarithmic) {
    double min = HUGE_VAL;
    double max = 0;
    for (const double value : values) {
      if (value > 0) min = std::min(min, value);
      max = std::max(max, value);
    }
    if (max == 0) min = max = 1;
    const double decade = std::pow(10, std::floor(std::log10(is_logarithmic ? min : max / 5)));
    const double wanted = max / 5 / decade;
    double step = 10 * decade;
    for (const double round : {5, 2, 1}) step = wanted <= round ? round * decade : step;
    ticks = {is_logarithmic ? decade : 0};
    while (ticks.size() < 2 || ticks.back() < max)
      ticks.push_back(is_logarithmic ? 10 * ticks.back() : ticks.back() + step);
  }

  double pixel(double value, double from, double to) const {
    const double share = is_logarithmic_ ? std::log(std::max(value / ticks.front(), 1.0)) /
                                               std::log(ticks.back() / ticks.front())
                                         : value / ticks.back();
    return from + share * (to - from);
  }

  double height(double value) const { return pixel(value, frame::bottom, frame::top); }

  std::vector<double> ticks;

 private:
  bool is_logarithmic_;
};

std::string label(double x, double y, std::string_view anchor, std::string_view text, int size = 12) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" font-size="{}">{}</text>)", x, y, anchor,
                     size, escape_markup(text));
}

/// Short enough for the margin.
std::string tick_text(double tick) {
  if (tick >= 1e9) return fmt::format("{:g}G", tick / 1e9);
  return tick >= 1e6 ? fmt::format("{:g}M", tick / 1e6) : format_number(tick);
}

std::string horizontal_line(double y, std::string_view style) {
  return fmt::format(R"(<path d="M{} {:.1f}H{}" {}/>)", frame::left, y, frame::right, style);
}

std::string box(double x, double y, double width, double height, size_t series) {
  return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)", x, y, width,
                     height, colour(series));
}

/// Puts the title, the grid and the legend around a plot's marks.
std::string framed(const std::string& title, const Axis& y_axis, const auto& named,
                   const std::string& marks) {
  std::string inside = label(8, 20, "start", title, 14);
  for (const double tick : y_axis.ticks) {
    inside += horizontal_line(y_axis.height(tick), R"(stroke="#ddd")");
    inside += label(frame::left - 6, y_axis.height(tick) + 4, "end", tick_text(tick));
  }
  double y = frame::bottom + 50;
  for (size_t series = 0; series < named.size(); ++series, y += 16)
    inside +=
        box(frame::left, y - 10, 10, 10, series) + label(frame::left + 16, y, "start", named[series].name);
  return fmt::format(
      R"(<svg width="480" height="{0}" viewBox="0 0 480 {0}" font-family="sans-serif" role="img">)"
      "<title>{1}</title>{2}{3}</svg>\n",
      y, escape_markup(title), inside, marks);
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : repair_utf8(text)) {
    if (std::string_view("<>&\"'").contains(letter)) {
      escaped += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

std::string as_svg(const LinePlot& plot) {
  std::vector<double> xs;
  std::vector<double> ys{plot.target.value_or(0)};
  for (const Line& line : plot.lines) {
    for (const Point& point : line.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  const Axis x_axis(xs, false);
  const Axis y_axis(ys, plot.is_logarithmic);

  std::string marks = label((frame::left + frame::right) / 2, frame::bottom + 32, "middle", plot.x_label);
  for (const double tick : x_axis.ticks)
    marks += label(x_axis.pixel(tick, frame::left, frame::right), frame::bottom + 16, "middle",
                   format_number(tick));
  if (plot.target) {
    marks += horizontal_line(y_axis.height(*plot.target), R"(stroke="#555" stroke-dasharray="5 4")");
    marks += label(frame::left + 4, y_axis.height(*plot.target) - 4, "start", "target");
  }
  for (size_t series = 0; series < plot.lines.size(); ++series) {
    std::string corners;
    for (const Point& point : plot.lines[series].points) {
      const double right = x_axis.pixel(point.x, frame::left, frame::right);
      corners += fmt::format("{:.1f},{:.1f} ", right, y_axis.height(point.y));
      marks += fmt::format(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"><title>{}: {}</title></circle>)", right,
          y_axis.height(point.y), colour(series), format_number(point.x), format_number(point.y));
    }
    marks += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)", corners,
                         colour(series));
  }
  return framed(plot.title, y_axis, plot.lines, marks);
}

std::string as_svg(const BarPlot& plot) {
  std::vector<double> values;
  for (const Bars& bars : plot.series) values.insert(values.end(), bars.values.begin(), bars.values.end());
  const Axis y_axis(values, false);
  const double group_width = (frame::right - frame::left) / static_cast<double>(plot.groups.size());
  const double bar_width = group_width / static_cast<double>(plot.series.size() + 1);

  std::string marks;
  for (size_t group = 0; group < plot.groups.size(); ++group) {
    const double start = frame::left + static_cast<double>(group) * group_width;
    marks += label(start + group_width / 2, frame::bottom + 16, "middle", plot.groups[group]);
    for (size_t series = 0; series < plot.series.size(); ++series) {
      const double value = plot.series[series].values.at(group);
      const double x = start + (static_cast<double>(series) + 0.5) * bar_width;
      marks += box(x, y_axis.height(value), bar_width - 1, frame::bottom - y_axis.height(value), series);
      constexpr double room_for_number = 24;
      if (bar_width >= room_for_number)
        marks += label(x + bar_width / 2, y_axis.height(value) - 3, "middle", format_number(value), 9);
    }
  }
  return framed(plot.title, y_axis, plot.series, marks);
}

}  // namespace reprise::workload
