#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "replay/ranking_text.h"
#include "replay/report/chart.h"
#include "replay/report/sections.h"
#include "replay/rows.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

struct Series {
  std::string name;
  std::string style;
  std::vector<Point> points;
};

std::string Legend(const std::vector<Series>& all) {
  std::string html = "<p class='legend'>";
  for (const Series& series : all) {
    absl::StrAppend(&html, "<span><i class='", series.style, "'></i>", Html(series.name),
                    "</span>");
  }
  return html + "</p>";
}

// The baselines that ran, and then the model, which is so drawn on top.
// `points_of(b)` gives the points of baseline `b`, or the model's for `kBaselines`.
template <typename Points>
std::vector<Series> Contenders(const Scores& scores, const Points& points_of) {
  std::vector<Series> all;
  for (int b = 0; b < kBaselines; ++b) {
    if (scores.all.against[b]) all.push_back({kBaselineNames[b], kBaselineNames[b], points_of(b)});
  }
  all.push_back({"this model", "model", points_of(kBaselines)});
  return all;
}

// Keeps a few far larger losses, as at the start of a stream, from flattening the rest.
Axis LossAxis(const Outcome& outcome, const std::vector<Series>& all, double times_median) {
  std::vector<double> values;
  for (const Series& series : all) {
    for (const Point& point : series.points) {
      if (std::isfinite(point.y)) values.push_back(point.y);
    }
  }
  std::sort(values.begin(), values.end());
  if (!values.empty() && values[values.size() / 2] > 0) {
    const double most = times_median * values[values.size() / 2];
    values.erase(std::upper_bound(values.begin(), values.end(), most), values.end());
  }
  return Axis::Linear(MetricName(outcome.model.options.loss()), values);
}

Axis HistoryAxis(int count) {
  Axis axis{"rows that the task had learned", -0.5, count - 0.5, false, {}};
  for (int h = 0; h < count; ++h) axis.ticks.push_back({1.0 * h, kHistoryNames[h]});
  return axis;
}

Axis HistoryAxis(const Scores& scores) {
  int count = kHistories;
  while (count > 1 && scores.by_history[count - 1].rows == 0) --count;
  return HistoryAxis(count);
}

std::string HistoryChart(Axis x, Axis y, const std::vector<Series>& all, const std::string& what) {
  Chart chart(std::move(x), std::move(y));
  for (const Series& series : all) {
    chart.Line(series.points, series.style);
    for (const Point& point : series.points)
      chart.Dot(point, series.style, series.name + ": " + Figure(point.y));
  }
  return Legend(all) + chart.Svg(what);
}

std::string RankingChart(const Ranking& ranking, const std::string& name, double ListScore::*part) {
  std::vector<Series> all = {{"popularity", "popularity", {}}, {"this model", "model", {}}};
  std::vector<double> values = {0};
  int count = 1;
  for (int h = 0; h < kHistories; ++h) {
    const RankScore& score = ranking.by_history[h];
    if (score.events == 0) continue;
    count = h + 1;
    all[0].points.push_back({1.0 * h, score.popularity.*part});
    all[1].points.push_back({1.0 * h, score.model.*part});
    values.insert(values.end(), {score.popularity.*part, score.model.*part});
  }
  return HistoryChart(HistoryAxis(count), Axis::Linear(name, values), all,
                      "The " + name + " by the task's history, for the model and popularity");
}

// Joins the first stretches, which are mostly noise, where the log is long enough.
std::vector<CurvePoint> Smoothed(const std::vector<CurvePoint>& curve) {
  std::vector<CurvePoint> smoothed;
  CurvePoint sums;
  std::uint64_t begin = 0;
  for (const CurvePoint& point : curve) {
    const auto added = static_cast<double>(point.rows - sums.rows);
    sums.rows = point.rows;
    sums.loss += added * point.loss;
    for (int b = 0; b < kBaselines; ++b) sums.baseline_loss[b] += added * point.baseline_loss[b];
    if (point.rows - begin < std::min<std::uint64_t>(300, curve.back().rows / 30)) continue;
    const auto rows = static_cast<double>(point.rows - begin);
    CurvePoint& mean = smoothed.emplace_back(CurvePoint{point.rows, point.tasks, sums.loss / rows});
    for (int b = 0; b < kBaselines; ++b) mean.baseline_loss[b] = sums.baseline_loss[b] / rows;
    sums = {point.rows};
    begin = point.rows;
  }
  return smoothed;
}

double Percent(double difference, const Comparison& comparison) {
  return 100 * difference / std::abs(comparison.loss);
}

// The candidates that weigh most over the whole log.
std::vector<std::string> HeaviestCandidates(const std::vector<CandidateWeights>& history,
                                            std::size_t most) {
  std::map<std::string, double> totals;
  for (const CandidateWeights& weights : history) {
    for (const auto& [name, weight] : weights.by_name) totals[name] += weight;
  }
  std::vector<std::string> names;
  names.reserve(totals.size());
  for (const auto& total : totals) names.push_back(total.first);
  std::stable_sort(names.begin(), names.end(),
                   [&](auto& a, auto& b) { return totals[a] > totals[b]; });
  names.resize(std::min(names.size(), most));
  return names;
}

}  // namespace

std::string RankingSections(const Ranking& ranking) {
  if (ranking.all.events == 0) return "";
  return absl::StrCat(
      Section("Hit rate by history", "The share of events whose item was in the top ten.",
              RankingChart(ranking, "hit rate", &ListScore::hit_rate)),
      Section("NDCG by history", "A hit counts 1 in first place, and 0.29 in tenth.",
              RankingChart(ranking, "NDCG", &ListScore::ndcg)),
      Section("The top ten",
              "Each list is made before its event is learned, of the known items that the task had "
              "not had. Popularity lists those with the most events so far.",
              absl::StrCat(HtmlTable(RankingTable(ranking)), "<p>",
                           absl::StrJoin(RankingNotes(ranking), "</p><p>"), "</p>"),
              /*wide=*/true));
}

std::string HistorySection(const Outcome& outcome) {
  const Scores& scores = outcome.scores;
  const std::vector<Series> all = Contenders(scores, [&](int b) {
    std::vector<Point> points;
    for (int h = 0; h < kHistories; ++h) {
      const Score& score = scores.by_history[h];
      if (score.rows == 0) continue;
      points.push_back(
          {1.0 * h, b == kBaselines ? score.loss : score.against[b].value_or(Comparison()).loss});
    }
    return points;
  });
  return Section("Loss by history", "Every row is predicted before it is learned. Lower is better.",
                 HistoryChart(HistoryAxis(scores), LossAxis(outcome, all, INFINITY), all,
                              "Loss by the task's history"));
}

std::string DifferenceSection(const Outcome& outcome) {
  struct Mark {
    std::string style;
    std::string tooltip;
    Point at;
    std::array<Point, 2> ends;
  };
  std::vector<Mark> marks;
  std::vector<double> values = {0};
  std::vector<Series> legend;
  for (int b = 0; b < kBaselines; ++b) {
    if (!outcome.scores.all.against[b]) continue;
    legend.push_back({absl::StrCat("against ", kBaselineNames[b]), kBaselineNames[b], {}});
    for (int h = 0; h < kHistories; ++h) {
      const std::optional<Comparison>& found = outcome.scores.by_history[h].against[b];
      if (!found) continue;
      const Interval interval =
          found->interval.value_or(Interval{found->difference, found->difference});
      const double x = h + (b == 0 ? -0.1 : 0.1);
      const Point low{x, Percent(interval.low, *found)};
      const Point high{x, Percent(interval.high, *found)};
      marks.push_back({kBaselineNames[b],
                       FigureWithInterval(found->difference, found->interval),
                       {x, Percent(found->difference, *found)},
                       {low, high}});
      values.insert(values.end(), {low.y, high.y});
    }
  }
  if (marks.empty()) return "";
  Chart chart(HistoryAxis(outcome.scores), Axis::Linear("change in loss", values, "%"));
  chart.Line(std::array{Point{-1, 0}, Point{kHistories, 0}}, "reference");
  for (const Mark& mark : marks) {
    chart.Line(mark.ends, mark.style);
    chart.Dot(mark.at, mark.style, mark.tooltip);
  }
  return Section("Against the baselines",
                 "With 95% intervals over tasks. Below 0 favours the model.",
                 Legend(legend) + chart.Svg("The model's loss relative to each baseline's"));
}

std::string ScoreSection(const Outcome& outcome) {
  const Scores& scores = outcome.scores;
  std::vector<std::vector<std::string>> cells = {{"history", "rows", "this model"}};
  for (int b = 0; b < kBaselines; ++b) {
    if (scores.all.against[b])
      cells[0].insert(cells[0].end(), {kBaselineNames[b], "difference [95% interval]"});
  }
  if (scores.all.coverage) cells[0].emplace_back("90% coverage");
  for (int h = FirstShownHistory(outcome); h <= kHistories; ++h) {
    const Score& score = scores.at(h);
    if (score.rows == 0) continue;
    auto& row = cells.emplace_back();
    row = {HistoryName(h), Grouped(score.rows), Figure(score.loss)};
    for (const std::optional<Comparison>& comparison : score.against) {
      if (!comparison) continue;
      row.push_back(Figure(comparison->loss));
      row.push_back(FigureWithInterval(comparison->difference, comparison->interval));
    }
    if (score.coverage) row.push_back(Percentage(*score.coverage));
  }
  return Section("Mean " + MetricName(outcome.model.options.loss()),
                 "The pooled model takes all rows as one task. In isolation, each task is learned "
                 "alone under one broad prior, without items or shared columns.",
                 HtmlTable(cells), /*wide=*/true);
}

std::string CurveSection(const Outcome& outcome) {
  const std::vector<CurvePoint> curve = Smoothed(outcome.scores.curve);
  if (curve.size() < 2) return "";
  // Where most tasks arrive at once and then return, their count is no measure of time.
  const CurvePoint& early = curve[curve.size() - std::min<std::size_t>(curve.size(), 4)];
  const bool by_task = curve.back().tasks > early.tasks + early.tasks / 10;
  std::vector<double> xs;
  xs.reserve(curve.size());
  for (const CurvePoint& point : curve)
    xs.push_back(static_cast<double>(by_task ? point.tasks : point.rows));
  const std::vector<Series> all = Contenders(outcome.scores, [&](int b) {
    std::vector<Point> points;
    for (std::size_t i = 0; i < curve.size(); ++i) {
      points.push_back({xs[i], b == kBaselines ? curve[i].loss : curve[i].baseline_loss[b]});
    }
    return points;
  });
  Chart chart(Axis::Logarithmic(by_task ? "tasks seen" : "rows scored", xs),
              LossAxis(outcome, all, 2.5));
  for (const Series& series : all) chart.Line(series.points, series.style);
  return Section("Learning curve",
                 "The loss on each stretch of the log. Early stretches are short.",
                 Legend(all) + chart.Svg("Loss as the log goes on"));
}

std::string CalibrationSection(const Outcome& outcome) {
  const bool intervals = IsSquared(outcome.model.options.loss());
  const double scale = IsOfCounts(outcome.model.options.loss()) ? 1 : 100;
  double total = 0;
  for (const CalibrationPoint& point : outcome.scores.calibration) total += point.weight;
  std::vector<CalibrationPoint> points;
  std::vector<double> values = {0};
  for (const CalibrationPoint& point : outcome.scores.calibration) {
    if (point.weight < total / 500) continue;  // Too few rows to judge by.
    points.push_back({scale * point.predicted, scale * point.observed, point.weight});
    values.insert(values.end(), {points.back().predicted, points.back().observed});
  }
  if (points.empty()) return "";
  const char* unit = scale == 1 ? "" : "%";
  const Axis x = Axis::Linear(intervals ? "probability of the central interval" : "mean prediction",
                              values, unit);
  Chart chart(x, Axis::Linear(intervals ? "labels inside it" : "mean label", values, unit));
  chart.Line(std::array{Point{x.low, x.low}, Point{x.high, x.high}}, "reference");
  for (const CalibrationPoint& point : points) {
    chart.Dot({point.predicted, point.observed}, "model",
              absl::StrCat("predicted ", Figure(point.predicted), unit, ", observed ",
                           Figure(point.observed), unit),
              intervals ? 4 : 2 + 4 * std::sqrt(point.weight / total));
  }
  return Section("Calibration",
                 intervals
                     ? "Below the line, the intervals are too narrow; above it, too wide."
                     : "Rows grouped by their prediction. On the line, it can be taken as it is.",
                 Legend({{"this model", "model", {}}}) + chart.Svg("Predicted against observed"));
}

std::string CandidateSection(const Outcome& outcome) {
  constexpr std::size_t kColours = 7;
  const std::vector<CandidateWeights>& history = outcome.weights;
  const std::vector<std::string> names = HeaviestCandidates(history, kColours);
  if (names.size() < 2 || history.size() < 2) return "";
  std::vector<double> xs;
  std::vector<Point> lower;
  for (const CandidateWeights& weights : history) {
    xs.push_back(static_cast<double>(weights.rows));
    lower.push_back({xs.back(), 0});
  }
  Chart chart(Axis::Logarithmic("rows", xs), Axis::Linear("weight", {0, 100}, "%"));
  std::vector<Series> legend;
  int colours = 0;
  for (const std::string& name : names) {
    std::vector<Point> upper = lower;
    for (std::size_t i = 0; i < history.size(); ++i) {
      const auto found = history[i].by_name.find(name);
      if (found != history[i].by_name.end()) upper[i].y += 100 * found->second;
    }
    legend.push_back({name, name == "isolation" ? name : absl::StrCat("c", colours++), {}});
    chart.Band(lower, upper, legend.back().style);
    lower = upper;
  }
  return Section("Candidates",
                 "Each family of priors is weighted by how well it has predicted so far.",
                 Legend(legend) + chart.Svg("The candidates' weights as the log goes on"));
}

}  // namespace priorstream::replay
