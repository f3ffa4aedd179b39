#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/messages.h"
#include "replay/evaluation/results.h"
#include "replay/table/text_columns.h"
#include "replay/text.h"

namespace priorstream::replay::evaluation {
namespace {

// With the digits that the interval warrants.
std::vector<std::string> EstimateRow(const char* name, const Estimate& estimate) {
  const double width = estimate.interval.high - estimate.interval.low;
  const auto shown = [&](double value) -> std::string {
    if (std::isnan(value)) return "-";
    if (!(width > 1e-6 && width < 1e7)) return Figure(value);
    const int digits = std::max(0, 1 - static_cast<int>(std::floor(std::log10(width))));
    return absl::StrFormat("%.*f", digits, value);
  };
  return {name, shown(estimate.value),
          absl::StrCat(shown(estimate.interval.low), " to ", shown(estimate.interval.high))};
}

}  // namespace

const char* PolicyName(Policy::Kind kind) {
  if (kind == Policy::Kind::kUniform) return "uniform";
  return kind == Policy::Kind::kMean ? "mean" : "thompson";
}

Verdict Judge(const Evaluation& evaluation) {
  using Answer = Verdict::Answer;
  if (!evaluation.doubts.empty()) {
    return {Answer::kUnclear, "This log cannot tell: see the warnings.", ""};
  }
  // But for the rounding of its propensities.
  if (evaluation.estimates.overlap.departure < 0.01) {
    return {Answer::kUnclear, "No difference: it is the policy that wrote the log.", ""};
  }
  const Estimate& difference = evaluation.estimates.difference;
  const std::string change =
      absl::StrCat("the reward of a row would have changed by ",
                   FigureWithInterval(difference.value, difference.interval), ", from ",
                   Figure(evaluation.estimates.logging.value), ".");
  if (difference.interval.low > 0) return {Answer::kYes, "Yes: " + change, ""};
  if (difference.interval.high < 0) return {Answer::kNo, "No: " + change, ""};
  return {Answer::kUnclear, "No clear difference: " + change, ""};
}

std::string PolicyPhrase(const Evaluation& evaluation) {
  const Policy& policy = evaluation.policy;
  return absl::StrCat(
      "the ", PolicyName(policy.kind), " policy",
      policy.exploration > 0 ? " with exploration " + Number(policy.exploration) : "");
}

std::string LogPhrase(const Evaluation& evaluation) {
  const PolicyLog& log = evaluation.log;
  return absl::StrCat(Counted(log.rows.size(), "row"), ", ",
                      log.tasks.size() > 1 ? Counted(log.tasks.size(), "task") + ", " : "",
                      Counted(log.items.size(), "item"),
                      log.slots > 1 ? ", " + Counted(log.slots, "slot") : "");
}

std::vector<std::vector<std::string>> EstimateTable(const Estimates& estimates) {
  return {{"reward of a row", "estimate", "95% interval"},
          EstimateRow("the logging policy", estimates.logging),
          EstimateRow("this policy, doubly robust", estimates.doubly_robust),
          EstimateRow("this policy, self-normalised", estimates.snips),
          EstimateRow("this policy, inverse propensity", estimates.ips),
          EstimateRow("doubly robust less logging", estimates.difference)};
}

std::string OverlapSentence(const Evaluation& evaluation) {
  const Overlap& overlap = evaluation.estimates.overlap;
  return absl::StrFormat(
      "The effective sample size is %s of %s. Weights average %.3g, and the heaviest row has %s.",
      Grouped(std::llround(overlap.effective_rows)), Counted(evaluation.log.rows.size(), "row"),
      overlap.mean_importance, Percentage(overlap.largest_share));
}

std::string FeatureSentence(const Evaluation& evaluation) {
  if (evaluation.features.empty()) return "";
  std::string text =
      "Taken to be known before the item was picked: " + ShowAll(evaluation.features) + ".\n";
  if (evaluation.shared.empty()) return text;
  return absl::StrCat(
      text, "Shared columns are paired with the item; for the same model in replay, pass ",
      FlagWith("--shared", evaluation.shared),
      evaluation.item_columns.empty() ? "" : " " + FlagWith("--ignore", evaluation.item_columns),
      " too.\n");
}

std::string IntervalSentence(const PolicyLog& log) {
  if (log.tasks.size() > 1) return "The intervals allow for a task's rows being alike.";
  return absl::StrCat("The intervals take ", log.slots > 1 ? "lists" : "rows",
                      " to be independent; if users return, give their column to --task.");
}

std::string Summary(const Evaluation& evaluation) {
  std::string text = absl::StrCat(
      "Log of ", LogPhrase(evaluation), "\n", LeftOutLine(evaluation.left_out), "\nWould ",
      PolicyPhrase(evaluation), " have done better? ", Judge(evaluation).sentence, "\n");
  for (const std::string& doubt : evaluation.doubts)
    absl::StrAppend(&text, "Warning: ", doubt, "\n");
  return absl::StrCat(text, "\n", Aligned(EstimateTable(evaluation.estimates)), "\n",
                      OverlapSentence(evaluation), "\n", IntervalSentence(evaluation.log), "\n",
                      FeatureSentence(evaluation));
}

}  // namespace priorstream::replay::evaluation
