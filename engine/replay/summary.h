#ifndef PRIORSTREAM_REPLAY_SUMMARY_H_
#define PRIORSTREAM_REPLAY_SUMMARY_H_

#include <optional>
#include <string>
#include <vector>

#include "replay/bandit.h"
#include "replay/model_view.h"
#include "replay/retraction.h"
#include "replay/run.h"

// Results as text for a person.
namespace priorstream::replay {

std::string Summary(const Outcome& outcome);
std::string Summary(const ModelView& model);
std::string Summary(const BanditResult& result);

std::string Summary(const Retraction& result);

// The first row of `Scores::at` to show. One task's history is only its place in the log.
inline int FirstShownHistory(const Outcome& outcome) {
  return outcome.table.one_task ? kHistories : 0;
}

// Empty for no rows.
std::string LeftOutLine(std::uint64_t rows);
// The shares of tasks that are calibrated, too narrow and too wide.
std::string CalibrationSentence(const TaskCalibration& by_task);
// Such as "2 rows were wild, and counted for little."
std::string WildSentence(const v1::StatsReply::Model& stats);
// Such as "88.4%".
std::string Percentage(double share);

// Whether a learned prior helps on this log, judged by the 95% intervals.
struct Verdict {
  enum class Answer { kYes, kNo, kUnclear };
  Answer answer = Answer::kUnclear;
  // Begins with the answer.
  std::string sentence;
  // Of tasks' first rows; empty if there is nothing to say.
  std::string cold_start;
};
Verdict Judge(const Outcome& outcome);

// The first column to the left, and the others to the right.
std::string Aligned(const std::vector<std::vector<std::string>>& table);
// With four significant digits.
std::string Figure(double value);
// Such as "-0.012 [-0.020, -0.004]", with the digits that the interval warrants.
std::string FigureWithInterval(double value, const std::optional<Interval>& interval);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_SUMMARY_H_
