#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "rates/rates.h"

// Panels in a grid, on log axes. Every text is the program's own, and has no
// markup to escape.
namespace priorstream::rates {
namespace {

constexpr int kColumns = 2;
constexpr int kPanelWidth = 600;
constexpr int kPanelHeight = 350;
constexpr double kLeft = 72;
constexpr double kRight = 440;
constexpr double kTop = 58;
constexpr double kBottom = 296;
// Apart from each other for colour-blind readers too.
constexpr std::array kColours = {"#666666", "#0072b2", "#d55e00", "#009e73"};

class Axes {
 public:
  explicit Axes(const Panel& panel)
      : x_low_(std::log10(panel.x.front())), x_high_(std::log10(panel.x.back())) {
    std::vector<double> values;
    for (const Series& series : panel.series) {
      for (const Estimate& estimate : series.measured) values.push_back(estimate.mean);
      values.insert(values.end(), series.bound.begin(), series.bound.end());
    }
    const auto [least, most] = std::ranges::minmax(values);
    low_ = static_cast<int>(std::floor(std::log10(least)));
    high_ = static_cast<int>(std::floor(std::log10(most))) + 1;
  }

  double X(double x) const {
    return std::lerp(kLeft + 10, kRight - 10, (std::log10(x) - x_low_) / (x_high_ - x_low_));
  }
  double Y(double y) const {
    const double decades = std::log10(std::max(y, std::pow(10, low_))) - low_;
    return std::lerp(kBottom, kTop, decades / (high_ - low_));
  }
  // The powers of ten at the bottom and the top.
  int low() const { return low_; }
  int high() const { return high_; }

 private:
  double x_low_;
  double x_high_;
  int low_ = 0;
  int high_ = 0;
};

std::string SvgText(double x, double y, const std::string& text, const char* style = "") {
  return absl::StrFormat("<text x='%.1f' y='%.1f' %s>%s</text>\n", x, y, style, text);
}

std::string SvgLine(double x1, double y1, double x2, double y2, const std::string& style) {
  return absl::StrFormat("<line x1='%.1f' y1='%.1f' x2='%.1f' y2='%.1f' %s/>\n", x1, y1, x2, y2,
                         style);
}

std::string Frame(const Panel& panel, const Axes& axes) {
  const std::string grid = "stroke='#e4e4e4'";
  std::string svg = SvgText(kLeft, 26, panel.title, "font-size='15' font-weight='bold'") +
                    SvgText(kLeft, 44, panel.setting, "fill='#555555'");
  for (int power = axes.low(); power <= axes.high(); ++power) {
    const double y = axes.Y(std::pow(10, power));
    svg += SvgLine(kLeft, y, kRight, y, grid);
    svg +=
        SvgText(kLeft - 6, y + 4, absl::StrFormat("%g", std::pow(10, power)), "text-anchor='end'");
  }
  for (const int x : panel.x) {
    svg += SvgLine(axes.X(x), kTop, axes.X(x), kBottom, grid);
    svg += SvgText(axes.X(x), kBottom + 16, std::to_string(x), "text-anchor='middle'");
  }
  const char* counted = panel.x_name == "T" ? "tasks, " : "rows a task, ";
  return svg +
         SvgText((kLeft + kRight) / 2, kBottom + 36, counted + panel.x_name,
                 "text-anchor='middle'") +
         SvgText(-(kTop + kBottom) / 2, 20, panel.y_name,
                 "text-anchor='middle' transform='rotate(-90)'");
}

// A line through `values`, and its entry in the legend at height `legend`.
std::string Curve(const Panel& panel, const Axes& axes, const std::vector<double>& values,
                  const std::string& name, const std::string& style, double legend) {
  std::string points;
  for (std::size_t i = 0; i < values.size(); ++i) {
    absl::StrAppendFormat(&points, "%.1f,%.1f ", axes.X(panel.x[i]), axes.Y(values[i]));
  }
  return absl::StrFormat("<polyline points='%s' fill='none' %s/>\n", points, style) +
         SvgLine(kRight + 12, legend - 4, kRight + 36, legend - 4, style) +
         SvgText(kRight + 42, legend, name);
}

std::string Plot(const Panel& panel) {
  const Axes axes(panel);
  std::string svg = Frame(panel, axes);
  for (std::size_t s = 0; s < panel.series.size(); ++s) {
    const Series& series = panel.series[s];
    const char* colour = kColours[s % kColours.size()];
    const std::string stroke = absl::StrFormat("stroke='%s'", colour);
    const double legend = kTop + 14 + 46 * static_cast<double>(s);
    std::vector<double> means;
    for (const auto [mean, error] : series.measured) {
      const double x = axes.X(panel.x[means.size()]);
      svg += SvgLine(x, axes.Y(mean - error), x, axes.Y(mean + error), stroke);
      absl::StrAppendFormat(&svg, "<circle cx='%.1f' cy='%.1f' r='2.5' fill='%s'/>\n", x,
                            axes.Y(mean), colour);
      means.push_back(mean);
    }
    svg += Curve(panel, axes, means, series.name, stroke + " stroke-width='2'", legend);
    if (series.bound.empty()) continue;
    svg += Curve(panel, axes, series.bound, series.bound_name, stroke + " stroke-dasharray='5 3'",
                 legend + 17);
  }
  return svg;
}

}  // namespace

std::string Svg(const std::vector<Panel>& panels) {
  const int count = static_cast<int>(panels.size());
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%1$d' height='%2$d' viewBox='0 0 %1$d %2$d' "
      "font-family='sans-serif' font-size='12'>\n"
      "<title>Measured excess risks, solid, and the paper's bounds, dashed</title>\n"
      "<rect width='%1$d' height='%2$d' fill='white'/>\n",
      kColumns * kPanelWidth, (count + kColumns - 1) / kColumns * kPanelHeight);
  for (int i = 0; i < count; ++i) {
    absl::StrAppendFormat(&svg, "<g transform='translate(%d %d)'>\n%s</g>\n",
                          i % kColumns * kPanelWidth, i / kColumns * kPanelHeight, Plot(panels[i]));
  }
  return svg + "</svg>\n";
}

}  // namespace priorstream::rates
