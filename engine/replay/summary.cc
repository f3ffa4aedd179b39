#include "replay/summary.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "api/messages.h"
#include "replay/options_text.h"
#include "replay/ranking_text.h"
#include "replay/shared_text.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

using TextTable = std::vector<std::vector<std::string>>;

std::size_t Characters(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string Aligned(const TextTable& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], Characters(row[i]));
  }
  std::string text;
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - Characters(row[i]), ' ');
      text += i == 0 ? row[i] + padding : "  " + padding + row[i];
    }
    text += '\n';
  }
  return text;
}

namespace {

std::string ScoreTable(const Outcome& outcome) {
  const Score& all = outcome.scores.all;
  TextTable table = {{"history", "rows", MetricName(outcome.model.options.loss())}};
  if (all.log_density) table[0].emplace_back("log density");
  if (all.coverage) table[0].emplace_back("90% coverage");
  for (int h = FirstShownHistory(outcome); h <= kHistories; ++h) {
    const Score& score = outcome.scores.at(h);
    auto& row = table.emplace_back(std::vector<std::string>{HistoryName(h), Grouped(score.rows)});
    if (score.rows > 0) row.push_back(Figure(score.loss));
    if (score.log_density) row.push_back(Figure(*score.log_density));
    if (score.coverage) row.push_back(Percentage(*score.coverage));
    row.resize(table[0].size(), "-");
  }
  return Aligned(table);
}

std::string ComparisonTable(const Outcome& outcome) {
  const Scores& scores = outcome.scores;
  TextTable table = {{"history", "model"}};
  for (int b = 0; b < kBaselines; ++b) {
    if (!scores.all.against[b]) continue;
    table[0].emplace_back(kBaselineNames[b]);
    table[0].emplace_back("difference [95% interval]");
  }
  for (int h = FirstShownHistory(outcome); h <= kHistories; ++h) {
    const Score& score = scores.at(h);
    if (score.rows == 0) continue;
    auto& row = table.emplace_back(std::vector<std::string>{HistoryName(h), Figure(score.loss)});
    for (const std::optional<Comparison>& comparison : score.against) {
      if (!comparison) continue;
      row.push_back(Figure(comparison->loss));
      row.push_back(FigureWithInterval(comparison->difference, comparison->interval));
    }
  }
  return Aligned(table);
}

std::string Heading(const ModelView& model) {
  const std::string prior =
      model.options.loss().has_choice() ? "" : ", " + FamilyName(model.options.family()) + " prior";
  return absl::StrCat("Model ", Show(model.stats.name()), " (", LossName(model.options.loss()),
                      " loss", prior, "): ", Counted(model.stats.rows(), "row"), ", ",
                      Counted(model.stats.tasks(), "task"), "\n");
}

std::string RankingLines(const Outcome& outcome) {
  if (!outcome.ranking || outcome.rows == 0) return "";
  const Ranking& ranking = *outcome.ranking;
  if (ranking.all.events + ranking.repeats.events == 0)
    return "\nNo scored row is an event to rank.\n";
  std::string text = absl::StrCat(
      "\nThe top ten before each event, among the known items that the task had not had:\n",
      Aligned(RankingTable(ranking)));
  for (const std::string& note : RankingNotes(ranking)) absl::StrAppend(&text, note, "\n");
  return absl::StrCat(text, "\nDo the lists beat popularity? ", Judge(ranking).sentence, "\n");
}

// Of the last stretches of the curve that together are half the rows or more.
std::string LateLossLine(const Outcome& outcome) {
  const std::vector<CurvePoint>& curve = outcome.scores.curve;
  double sum = 0;
  for (std::size_t i = curve.size(); i > 1; --i) {
    const std::uint64_t begin = curve[i - 2].rows;
    sum += curve[i - 1].loss * static_cast<double>(curve[i - 1].rows - begin);
    if (2 * begin > curve.back().rows) continue;
    return absl::StrCat("In rows ", Grouped(begin + 1), " to ", Grouped(curve.back().rows), " the ",
                        MetricName(outcome.model.options.loss()), " is ",
                        Figure(sum / static_cast<double>(curve.back().rows - begin)), ".\n");
  }
  return "";
}

std::string SharedLines(const ModelView& model, std::size_t most_pairs) {
  if (model.prior.shared().empty()) return "";
  std::string text =
      "\nShared effects, by their gain in log density for each row, with their spread:\n" +
      Aligned(SharedGroupTable(model.prior, most_pairs));
  for (const std::string& note : SharedNotes(model, most_pairs)) absl::StrAppend(&text, note, "\n");
  return text;
}

std::string WildRowLines(const v1::StatsReply::Model& stats) {
  if (stats.wild_rows() == 0) return "";
  std::string text = "\n" + WildSentence(stats) + "\n";
  for (const v1::StatsReply::WildRow& row : stats.first_wild_rows()) {
    absl::StrAppend(&text, "- task ", Show(row.task()), ", after ", Counted(row.history(), "row"),
                    ": ", Printable(row.field()), " = ", Number(row.value()), "\n");
  }
  return text;
}

std::string TaskCalibrationLines(const TaskCalibration& by_task) {
  if (by_task.tasks == 0) return "";
  std::string text = "\nCalibration by task: " + CalibrationSentence(by_task) + "\n";
  if (!by_task.worst.empty()) text += "The worst:\n";
  for (const TaskCalibration::Task& task : by_task.worst) {
    absl::StrAppend(&text, "- ", Percentage(task.coverage), " of ", Counted(task.rows, "row"),
                    " in task ", Printable(task.name), "\n");
  }
  return text;
}

std::string GaussianTable(const ModelView& model) {
  const v1::Prior& prior = model.prior.prior();
  const Moments moments = MomentsOf(prior);
  TextTable table = {{"feature", "mean", "sd between tasks"}};
  const int parts = prior.components_size() > 1 ? prior.components_size() : 0;
  for (int k = 0; k < parts; ++k) {
    table[0].push_back(
        absl::StrFormat("mean of %d (%.1f%%)", k + 1, 100 * prior.components(k).weight()));
  }
  for (int i = 0; i < std::ssize(moments.mean); ++i) {
    auto& row = table.emplace_back(std::vector{Printable(CoefficientName(model, i)),
                                               Figure(moments.mean[i]), Figure(moments.sd(i))});
    for (int k = 0; k < parts; ++k) row.push_back(Figure(prior.components(k).mean(i)));
  }
  return Aligned(table);
}

std::string ExpertTable(const ModelView& model) {
  const v1::Candidate* leader = LeadingCandidate(model.prior);
  const auto& probabilities = model.prior.prior().probabilities();
  const bool subsets = leader != nullptr && leader->inclusion_size() == probabilities.size();
  TextTable table = {{"expert", "probability"}};
  if (subsets) table[0].emplace_back("in the subset");
  for (int i = 0; i < probabilities.size(); ++i) {
    table.push_back({Printable(CoefficientName(model, i)), Figure(probabilities[i])});
    if (subsets) table.back().push_back(Figure(leader->inclusion(i)));
  }
  return Aligned(table);
}

std::string PriorSection(const ModelView& model) {
  const v1::Prior& prior = model.prior.prior();
  std::string text = absl::StrCat(
      "Prior, version ", model.prior.prior_version(), model.prior.frozen() ? " (frozen)" : "",
      ":\n", prior.probabilities().empty() ? GaussianTable(model) : ExpertTable(model));
  if (prior.noise_variance() > 0)
    absl::StrAppend(&text, "noise variance: ", Figure(prior.noise_variance()), "\n");
  if (const v1::Candidate* leader = LeadingCandidate(model.prior)) {
    const auto& parameters = leader->parameters();
    for (const auto& [name, value] :
         std::map<std::string, double>(parameters.begin(), parameters.end())) {
      absl::StrAppend(&text, Printable(name), ": ", Figure(value), "\n");
    }
  }
  return text;
}

std::string SignalTable(const ModelView& model) {
  const std::vector<double> weights = MomentsOf(model.prior.prior()).mean;
  TextTable table = {{"signal", "weight"}};
  for (int i = 0; i < std::ssize(weights); ++i) {
    table.push_back({Printable(CoefficientName(model, i)), Figure(weights[i])});
  }
  return Aligned(table);
}

std::string CandidateTable(const v1::GetPriorReply& prior) {
  TextTable table = {{"candidate", "weight", "log evidence"}};
  for (const v1::Candidate& candidate : prior.candidates()) {
    table.push_back({Printable(candidate.name()), absl::StrFormat("%.4f", candidate.weight()),
                     absl::StrFormat("%.1f", candidate.log_evidence())});
  }
  return Aligned(table);
}

constexpr std::array<const char*, kBaselines> kBaselinePhrases = {"one pooled model",
                                                                  "learning each task alone"};

bool IsBetter(const Comparison& c) { return c.interval && c.interval->high < 0; }
bool IsWorse(const Comparison& c) { return c.interval && c.interval->low > 0; }

// Such as "4.2% lower than with one pooled model".
std::string Clause(const Comparison& comparison, int baseline, double first_row_loss) {
  if (!IsBetter(comparison) && !IsWorse(comparison)) {
    return absl::StrCat("not clearly different from that of ", kBaselinePhrases[baseline]);
  }
  const double percent = 100 * std::abs(comparison.difference / (comparison.loss - first_row_loss));
  const std::string amount = percent < 0.1    ? "slightly"
                             : percent < 1000 ? absl::StrFormat("%.1f%%", percent)
                                              : "far";
  return absl::StrCat(amount, IsBetter(comparison) ? " lower" : " higher", " than that of ",
                      kBaselinePhrases[baseline]);
}

std::string Clauses(const Score& score) {
  std::vector<std::string> clauses;
  for (int b = 0; b < kBaselines; ++b) {
    if (const auto& comparison = score.against[b])
      clauses.push_back(Clause(*comparison, b, score.first_row_loss));
  }
  return absl::StrJoin(clauses, ", and ");
}

// With no second task there is no interval, and isolation is the model without shared effects.
Verdict JudgeOneTask(const Outcome& outcome, const Comparison& alone) {
  const bool lower = alone.difference < 0;
  return {lower ? Verdict::Answer::kYes : Verdict::Answer::kNo,
          absl::StrCat(lower ? "On this log, yes" : "On this log, no", ": the model's ",
                       MetricName(outcome.model.options.loss()), " is ",
                       Figure(outcome.scores.all.loss), ", against ", Figure(alone.loss),
                       " with no shared effects."),
          "All rows are one task, so there is no prior across tasks to judge."};
}

}  // namespace

std::string Figure(double value) {
  const double size = std::abs(value);
  if (size >= 1e3 && size < 1e7) return absl::StrFormat("%.0f", value);
  return value == 0 ? "0" : absl::StrFormat("%#.4g", value);
}

std::string Percentage(double share) { return absl::StrFormat("%.1f%%", 100 * share); }

std::string LeftOutLine(std::uint64_t rows) {
  return rows == 0 ? "" : "Left out " + Counted(rows, "row") + " by time.\n";
}

std::string CalibrationSentence(const TaskCalibration& by_task) {
  return absl::StrCat("90% intervals cover ", TaskCalibration::kLow, " to ", TaskCalibration::kHigh,
                      "% of the labels in ", Percentage(by_task.calibrated), " of ",
                      by_task.sampled ? "a sample of " : "the ", Counted(by_task.tasks, "task"),
                      " with ", TaskCalibration::kLeastRows, " rows or more.\nRight ones would in ",
                      Percentage(by_task.expected), ". They are too narrow in ",
                      Percentage(by_task.too_narrow), ", and too wide in ",
                      Percentage(by_task.too_wide), ".");
}

std::string WildSentence(const v1::StatsReply::Model& stats) {
  const bool more = stats.wild_rows() > static_cast<std::uint64_t>(stats.first_wild_rows_size());
  return absl::StrCat(Counted(stats.wild_rows(), "row"), stats.wild_rows() == 1 ? " was" : " were",
                      " wild, and counted for little.",
                      more && !stats.first_wild_rows().empty() ? " The first:" : "");
}

std::string FigureWithInterval(double value, const std::optional<Interval>& interval) {
  if (!interval) return absl::StrFormat("%+.3g", value);
  const double width = interval->high - interval->low;
  if (!(width > 1e-6 && width < 1e7)) {
    return absl::StrFormat("%+.3g [%+.3g, %+.3g]", value, interval->low, interval->high);
  }
  const int digits = std::max(0, 1 - static_cast<int>(std::floor(std::log10(width))));
  return absl::StrFormat("%+.*f [%+.*f, %+.*f]", digits, value, digits, interval->low, digits,
                         interval->high);
}

Verdict Judge(const Outcome& outcome) {
  const Score& all = outcome.scores.all;
  const std::optional<Comparison>& alone = all.against[static_cast<int>(Baseline::kIsolation)];
  if (outcome.table.one_task && alone) return JudgeOneTask(outcome, *alone);
  int compared = 0;
  int better = 0;
  int worse = 0;
  for (const std::optional<Comparison>& comparison : all.against) {
    if (!comparison || !comparison->interval) continue;
    ++compared;
    better += IsBetter(*comparison) ? 1 : 0;
    worse += IsWorse(*comparison) ? 1 : 0;
  }
  Verdict verdict;
  if (compared == 0) {
    verdict.sentence = "Too little to tell: a comparison needs scored rows of two tasks or more.";
    return verdict;
  }
  std::string opening = "No clear gain";
  if (better == compared) {
    verdict.answer = Verdict::Answer::kYes;
    opening = "Yes";
  } else if (worse > 0) {
    verdict.answer = Verdict::Answer::kNo;
    opening = "No";
  }
  verdict.sentence =
      absl::StrCat(opening, ": the model's ", MetricName(outcome.model.options.loss()), " is ",
                   Clauses(all), ".");
  if (const Score& early = outcome.scores.by_history[1]; early.rows > 0) {
    verdict.cold_start = absl::StrCat("With 1 to 4 rows of history it is ", Clauses(early), ".");
  }
  return verdict;
}

std::string Summary(const Outcome& outcome) {
  std::string text = Heading(outcome.model);
  if (outcome.rows != outcome.model.stats.rows()) {
    absl::StrAppend(
        &text, "This run sent ", Counted(outcome.rows, "row"),
        outcome.already_applied > 0 ? "; the rest of the file had been applied.\n" : ".\n");
  }
  text += LeftOutLine(outcome.left_out);
  for (const std::string& line : ColumnLines(outcome.table)) absl::StrAppend(&text, line, "\n");
  const Score& all = outcome.scores.all;
  if (all.rows == 0) return text + WildRowLines(outcome.model.stats) + RankingLines(outcome);
  absl::StrAppend(&text, "\nProgressive scores",
                  outcome.table.one_task ? ":\n" : ", by the rows that the task had learned:\n",
                  ScoreTable(outcome));
  if (outcome.table.one_task) text += LateLossLine(outcome);
  if (all.first_row_loss > 0.1 * all.loss) {
    absl::StrAppend(
        &text,
        "The first row was predicted before any label was seen. Without it, the mean is about ",
        Figure(all.loss - all.first_row_loss), ".\n");
  }
  text += TaskCalibrationLines(outcome.scores.by_task) + WildRowLines(outcome.model.stats);
  text += SharedLines(outcome.model, /*most_pairs=*/10);
  if (all.against[0] || all.against[1]) {
    absl::StrAppend(
        &text, "\nAgainst the baselines (a difference below 0 favours the model):\n",
        ComparisonTable(outcome),
        outcome.table.one_task ? "\nDo the shared columns help? " : "\nDoes the prior help? ",
        Judge(outcome).sentence, "\n");
  }
  return text + RankingLines(outcome);
}

std::string Summary(const ModelView& model) {
  std::string text = Heading(model) + OptionsLine(model.options);
  if (model.stats.rows() > 0) {
    absl::StrAppend(&text, "Progressive ", MetricName(model.options.loss()), ": ",
                    Figure(model.stats.progressive_loss()), "\n");
  }
  if (model.stats.retracted_rows() > 0) {
    absl::StrAppend(&text, "Retracted: ", Counted(model.stats.retracted_rows(), "row"), "\n");
  }
  for (const v1::StatsReply::Producer& producer : model.stats.producers()) {
    absl::StrAppend(&text, "Producer ", Show(producer.name()), " is at sequence number ",
                    producer.sequence(), "\n");
  }
  if (model.options.loss().has_choice()) return text + "\n" + SignalTable(model);
  absl::StrAppend(&text, WildRowLines(model.stats), SharedLines(model, /*most_pairs=*/40), "\n",
                  PriorSection(model), "\n", CandidateTable(model.prior));
  return text;
}

std::string Summary(const Retraction& result) {
  std::uint64_t tasks = 0;
  std::uint64_t refused_tasks = 0;
  std::string refusals;
  for (const auto& [name, task] : result.tasks) {
    tasks += task.retracted > 0;
    if (task.refused == 0) continue;
    ++refused_tasks;
    absl::StrAppend(&refusals, "- ", Printable(name), ", ", Counted(task.refused, "row"),
                    task.retracted > 0 ? " (" + Grouped(task.retracted) + " more taken back)" : "",
                    ": ", task.reason, "\n");
  }
  std::string text = absl::StrCat(
      "Took back ", Counted(result.retracted, "row"), " of ", Counted(tasks, "task"),
      " from the model ", Show(result.model), ".\n",
      result.resumed ? "What an earlier run had sent, refused or not, was not sent again.\n" : "",
      LeftOutLine(result.left_out));
  if (refused_tasks == 0) return text;
  return absl::StrCat(text, "Refused, and still in the model if they were learned: ",
                      Counted(result.refused, "row"), " of ", Counted(refused_tasks, "task"), "\n",
                      refusals);
}

std::string Summary(const BanditResult& result) {
  TextTable table = {{"policy", "regret a user", "95% interval", "first round", "last round"}};
  for (const BanditPolicy& policy : result.policies) {
    const std::optional<Interval>& interval = policy.interval;
    table.push_back({policy.name, Figure(policy.regret),
                     interval ? Figure(interval->low) + " to " + Figure(interval->high) : "-",
                     Figure(policy.regret_by_round.front()),
                     Figure(policy.regret_by_round.back())});
  }
  return absl::StrCat("Expected reward lost against the best choice, over ",
                      Counted(result.users, "user"), " of ", Counted(result.rounds, "round"), ":\n",
                      Aligned(table));
}

}  // namespace priorstream::replay
