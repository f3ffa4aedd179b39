#include "replay/evaluation/doubts.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::replay::evaluation {
namespace {

// Effective rows: too few in any log, and too few if they are also a small share of it.
constexpr double kFewRows = 100;
constexpr double kModestRows = 1000;
constexpr double kSmallShare = 0.04;
constexpr double kHeavyShare = 0.05;
constexpr double kFewRewards = 10;
constexpr double kFewTasks = 10;
// A mean importance is off if it is this far from 1, and that is not chance.
constexpr double kImportanceTolerance = 0.1;
// In standard errors.
constexpr double kBeyondChance = 4;

std::string About(double count, std::string_view noun) {
  return "about " + Counted(std::llround(count), noun);
}

std::string DoubtOfSize(const PolicyLog& log, const Overlap& overlap) {
  constexpr const char* kRemedy = " Log more rows, or log with more exploration.";
  const double rows = overlap.effective_rows;
  const auto all = static_cast<double>(log.rows.size());
  if (rows == 0) {
    return absl::StrCat("No overlap: the log never shows what this policy would have shown.",
                        kRemedy);
  }
  if (rows < kFewRows && rows > all / 2) {
    return absl::StrCat("Too few rows: the log has only ", Grouped(log.rows.size()), ".");
  }
  if (rows < kFewRows || (rows < kModestRows && rows < kSmallShare * all)) {
    return absl::StrCat("Poor overlap: the log seldom shows what this policy would have, so its ",
                        Counted(log.rows.size(), "row"), " tell as much as ", About(rows, "row"),
                        " of the policy's own.", kRemedy);
  }
  return "";
}

std::string DoubtOfHeavyRow(const PolicyLog& log, const Overlap& overlap) {
  if (overlap.largest_share <= kHeavyShare || static_cast<double>(log.rows.size()) < kFewRows)
    return "";
  return absl::StrCat("Poor overlap: row ", overlap.largest_line, " alone carries ",
                      Percentage(overlap.largest_share),
                      " of the weight, so the answer turns on a few rows that the logging policy "
                      "was unlikely to show.");
}

std::string DoubtOfBalance(const Overlap& overlap) {
  const double gap = std::abs(overlap.mean_importance - 1);
  if (overlap.effective_rows == 0) return "";
  if (gap > kImportanceTolerance && gap > kBeyondChance * overlap.mean_importance_error) {
    return absl::StrFormat(
        "Poor overlap, or wrong propensities: the rows' weights average %.3g, and should average "
        "1. %s",
        overlap.mean_importance,
        overlap.mean_importance < 1
            ? "The policy picks items that the log could not have shown at the time, or the "
              "propensities are too large, as those of a whole list are for one slot."
            : "The propensities are too small, or rows were left out by their item or reward.");
  }
  if (std::abs(overlap.imbalance) <= kBeyondChance) return "";
  return "The estimators disagree by more than chance. The propensities may be off, some items may "
         "not always have been on offer, or a feature may depend on the item shown: give such a "
         "column to --ignore.";
}

std::string DoubtOfRewards(const Estimates& estimates) {
  if (!estimates.rewards_differ) return "Every row has the same reward, so no policy can differ.";
  const Overlap& overlap = estimates.overlap;
  if (overlap.effective_rewards >= kFewRewards || overlap.effective_rows < kFewRewards) return "";
  // So few can be the very proof that the policy is worse.
  if (estimates.difference.interval.high < 0 && estimates.logging.value > 0) return "";
  return absl::StrCat(
      "Too few rewards: the policy's value rests on ",
      overlap.effective_rewards == 0 ? "no row" : About(overlap.effective_rewards, "row"),
      " with a reward. Log more rows.");
}

std::string DoubtOfTasks(const PolicyLog& log, const Overlap& overlap) {
  if (log.tasks.size() == 1 || overlap.effective_clusters >= kFewTasks) return "";
  return absl::StrCat("Too few tasks: the intervals compare tasks, and by their rows the log's ",
                      Grouped(log.tasks.size()), " count as ",
                      About(overlap.effective_clusters, "task"),
                      ". If they are segments and not a sample of users, give that column to "
                      "--shared in place of --task.");
}

}  // namespace

std::vector<std::string> Doubts(const PolicyLog& log, const Estimates& estimates) {
  const Overlap& overlap = estimates.overlap;
  std::vector<std::string> doubts = {DoubtOfSize(log, overlap), DoubtOfHeavyRow(log, overlap),
                                     DoubtOfBalance(overlap), DoubtOfRewards(estimates),
                                     DoubtOfTasks(log, overlap)};
  std::erase(doubts, "");
  return doubts;
}

}  // namespace priorstream::replay::evaluation
