#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "replay/evaluation/results.h"
#include "replay/report/chart.h"
#include "replay/report/sections.h"
#include "replay/text.h"

namespace priorstream::replay::evaluation {
namespace {

constexpr const char* kPolicyLegend =
    "<p class='legend'><span><i class='model'></i>this policy</span>"
    "<span><i class='pooled'></i>the logging policy</span></p>";

std::string ListSection(const char* title, const std::vector<std::string>& sentences) {
  std::string body;
  for (const std::string& sentence : sentences)
    absl::StrAppend(&body, "<p>", Html(sentence), "</p>");
  return body.empty() ? "" : Section(title, "", body, /*wide=*/true);
}

std::string IntervalSection(const Estimates& estimates) {
  const std::array marks = {std::pair{"logging", estimates.logging},
                            std::pair{"doubly robust", estimates.doubly_robust},
                            std::pair{"SNIPS", estimates.snips}, std::pair{"IPS", estimates.ips}};
  Axis names{"", -0.5, marks.size() - 0.5, false, {}};
  std::vector<double> ends;
  for (const auto& [name, estimate] : marks) {
    names.ticks.push_back({static_cast<double>(names.ticks.size()), name});
    ends.insert(ends.end(), {estimate.interval.low, estimate.interval.high});
  }
  Chart chart(names, Axis::Linear("reward of a row", ends));
  const double logged = estimates.logging.value;
  chart.Line(std::array{Point{names.low, logged}, Point{names.high, logged}}, "reference");
  for (std::size_t i = 0; i < marks.size(); ++i) {
    const auto& [value, interval] = marks[i].second;
    const double x = names.ticks[i].value;
    const char* style = i == 0 ? "pooled" : "model";
    chart.Line(std::array{Point{x, interval.low}, Point{x, interval.high}}, style);
    if (!std::isnan(value)) chart.Dot({x, value}, style, Figure(value));
  }
  return Section("Side by side",
                 "With 95% intervals. SNIPS is self-normalised, and IPS is inverse propensity.",
                 kPolicyLegend + chart.Svg("Each estimate of the reward, with its interval"));
}

std::string StepSection(const Estimates& estimates) {
  std::vector<Point> ours;
  std::vector<Point> theirs;
  std::vector<double> values;
  for (const Estimates::Step& step : estimates.steps) {
    const auto rows = static_cast<double>(step.rows);
    ours.push_back({rows, step.doubly_robust});
    theirs.push_back({rows, step.logging});
    values.insert(values.end(), {step.doubly_robust, step.logging});
  }
  Chart chart(Axis::Linear("rows so far", {0, ours.back().x}),
              Axis::Linear("reward of a row", values));
  chart.Line(theirs, "pooled");
  chart.Line(ours, "model");
  return Section("As the log goes on",
                 "The doubly robust estimate from the rows so far. A jump is a heavy row.",
                 kPolicyLegend + chart.Svg("Both policies' mean reward over the rows so far"));
}

std::string OverlapSection(const Evaluation& evaluation) {
  const std::vector<double>& shares = evaluation.estimates.overlap.concentration;
  if (shares.empty()) return "";
  const auto all = static_cast<double>(evaluation.log.rows.size());
  std::vector<Point> actual;
  std::vector<Point> even;
  for (const double share : shares) {
    const double rows = std::min(std::exp2(actual.size()), all);
    actual.push_back({rows, 100 * share});
    even.push_back({rows, 100 * rows / all});
  }
  Chart chart(Axis::Logarithmic("heaviest rows", {1, all}),
              Axis::Linear("share of the weight", {0, 100}, "%"));
  chart.Line(even, "reference");
  chart.Line(actual, "model");
  return Section("Overlap",
                 Html(OverlapSentence(evaluation)) + " The dashed line is for equal weights.",
                 chart.Svg("The share of all weight that the heaviest rows carry"));
}

}  // namespace

std::string Report(const Evaluation& evaluation, const std::string& log_name) {
  const Estimates& estimates = evaluation.estimates;
  return Page(log_name, "Would " + PolicyPhrase(evaluation) + " have done better",
              Judge(evaluation), Html(LogPhrase(evaluation)),
              absl::StrCat(
                  ListSection("Warnings", evaluation.doubts),
                  Section("Estimates",
                          Html(IntervalSentence(evaluation.log)) + " " +
                              Html(absl::StrReplaceAll(FeatureSentence(evaluation), {{"\n", " "}})),
                          HtmlTable(EstimateTable(estimates))),
                  IntervalSection(estimates), StepSection(estimates), OverlapSection(evaluation),
                  ListSection("Notes on the table", evaluation.notes)));
}

}  // namespace priorstream::replay::evaluation
