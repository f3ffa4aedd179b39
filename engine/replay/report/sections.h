#ifndef PRIORSTREAM_REPLAY_REPORT_SECTIONS_H_
#define PRIORSTREAM_REPLAY_REPORT_SECTIONS_H_

#include <string>
#include <string_view>
#include <vector>

#include "replay/run.h"
#include "replay/summary.h"

// The parts of the report, as HTML. Each is empty if it has nothing to show.
namespace priorstream::replay {

// A whole page, which asks `question` of the log. `facts` and `sections` are HTML.
std::string Page(const std::string& log_name, const std::string& question, const Verdict& verdict,
                 const std::string& facts, const std::string& sections);
// `note` and `body` are HTML. A wide section spans the page.
std::string Section(const std::string& title, const std::string& note, const std::string& body,
                    bool wide = false);
// `cells` are HTML, and the first row is the header.
std::string HtmlTable(const std::vector<std::vector<std::string>>& cells,
                      const std::string& style = "");

// The user's text as a cell, cut short if it is long.
std::string TextCell(std::string_view text);

std::string RankingSections(const Ranking& ranking);
std::string HistorySection(const Outcome& outcome);
std::string DifferenceSection(const Outcome& outcome);
std::string ScoreSection(const Outcome& outcome);
std::string CurveSection(const Outcome& outcome);
std::string CalibrationSection(const Outcome& outcome);
std::string TaskCalibrationSection(const TaskCalibration& by_task);
std::string WildRowSection(const v1::StatsReply::Model& stats);
std::string CandidateSection(const Outcome& outcome);

std::string ColumnSection(const TableUse& table);
std::string SharedSection(const ModelView& model);
std::string PriorSections(const ModelView& model);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_REPORT_SECTIONS_H_
