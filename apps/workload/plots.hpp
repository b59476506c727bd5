#pragma once

#include <optional>
#include <string>
#include <vector>

/// Plots as self-contained SVG elements. All text is escaped, since it may be a user's.
namespace reprise::workload {

/// Escapes text for an element or a quoted attribute.
std::string escape_markup(std::string_view text);

struct Point {
  double x = 0;
  double y = 0;
};

struct Line {
  std::string name;
  std::vector<Point> points;
};

struct LinePlot {
  std::string title;
  std::string x_label;
  std::vector<Line> lines;
  /// For values that span orders of magnitude.
  bool is_logarithmic = false;
  /// Drawn as a dashed horizontal line.
  std::optional<double> target;
};

struct Bars {
  std::string name;
  /// One for each group.
  std::vector<double> values;
};

struct BarPlot {
  std::string title;
  std::vector<std::string> groups;
  std::vector<Bars> series;
};

std::string as_svg(const LinePlot& plot);
std::string as_svg(const BarPlot& plot);

}  // namespace reprise::workload
