#include "replay/report/report.h"

#include "absl/strings/str_cat.h"
#include "replay/ranking_text.h"
#include "replay/report/chart.h"
#include "replay/report/sections.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5a6575; --rule: #e1e5ea; --page: #f5f6f8; --card: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --soft: #9fa9b7; --rule: #343c48; --page: #14181e; --card: #1d232b }
}
body { margin: 0 auto; max-width: 1060px; padding: 24px 16px; font: 15px/1.45 system-ui, sans-serif;
       color: var(--ink); background: var(--page); overflow-wrap: anywhere }
header, section { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 16px 18px }
header { border-left: 6px solid var(--c); margin-bottom: 14px }
main { display: grid; gap: 14px; grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr)); grid-auto-flow: dense }
section { min-width: 0 }
.wide { grid-column: 1 / -1 }
h1 { font-size: 22px; line-height: 1.3; margin: 4px 0 8px }
h2 { font-size: 16px; margin: 0 }
p { margin: 4px 0 }
.note, .legend, small, th { color: var(--soft); font-size: 13px; font-weight: normal }
.legend span { display: inline-block; margin-right: 14px }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px; border-radius: 5px; background: var(--c) }
.scroll { overflow-x: auto }
table { width: 100%; margin: 8px 0; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 3px 6px; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--rule) }
tr > :first-child { text-align: left; padding-left: 0 }
bdi { display: inline-block; max-width: 11em; overflow: hidden; text-overflow: ellipsis; vertical-align: bottom }
.names bdi { max-width: 100%; white-space: normal } .names td:first-child { white-space: normal }
.matrix { font-size: 11px }
.matrix th, .matrix td { padding: 0; border: 0; text-align: center; vertical-align: bottom; font-size: 11px; color: var(--ink) }
.matrix th bdi { writing-mode: vertical-rl; transform: rotate(180deg); max-height: 9em; margin-bottom: 4px; text-align: left }
.matrix td:first-child { text-align: right; width: 1px; padding-right: 6px; vertical-align: middle }
.matrix span { display: block; min-width: 18px; margin: 1px; padding: 4px 0; border-radius: 2px }
.chart { display: block; width: 100%; max-width: 640px }
.bar { display: block; width: 170px; margin-left: auto }
.chart > text { fill: var(--soft); font-size: 12px }
.chart > text:not([text-anchor]) { text-anchor: middle }
.grid { stroke: var(--rule) }
polyline { fill: none; stroke: var(--c); stroke-width: 2; stroke-linejoin: round }
circle, polygon { fill: var(--c) }
.reference { stroke: var(--soft); stroke-width: 1; stroke-dasharray: 4 3 }
.spread { stroke: var(--c); stroke-width: 7; stroke-linecap: round; opacity: .3 }
.model, .c0 { --c: #2f6fe0 } .pooled, .popularity, .c4 { --c: #e08a1e } .isolation, .unclear { --c: #8a93a1 }
.c1, .yes { --c: #1f9d72 } .c2 { --c: #9163cb } .c3, .no { --c: #d1495b } .c5 { --c: #4cc3d9 } .c6 { --c: #8c6d46 }
</style>
)";

const char* AnswerStyle(Verdict::Answer answer) {
  if (answer == Verdict::Answer::kYes) return "yes";
  return answer == Verdict::Answer::kNo ? "no" : "unclear";
}

Verdict JudgeChoices(const Outcome& outcome) {
  if (outcome.ranking) return Judge(*outcome.ranking);
  return {Verdict::Answer::kUnclear, "Not measured: --no-rank leaves the lists out.", ""};
}

}  // namespace

std::string Page(const std::string& log_name, const std::string& question, const Verdict& verdict,
                 const std::string& facts, const std::string& sections) {
  return absl::StrCat(
      kHead, "<title>", Html(log_name), ": priorstream report</title>\n", "<header class='",
      AnswerStyle(verdict.answer), "'><p class='note'>", Html(question), " on <b>", Html(log_name),
      "</b>?</p><h1>", Html(verdict.sentence), "</h1><p>", Html(verdict.cold_start),
      "</p><p class='note'>", facts, "</p></header>\n<main>\n", sections, "</main>\n</html>\n");
}

std::string Section(const std::string& title, const std::string& note, const std::string& body,
                    bool wide) {
  return absl::StrCat(wide ? "<section class='wide'>" : "<section>", "<h2>", Html(title),
                      "</h2><p class='note'>", note, "</p>", body, "</section>\n");
}

std::string HtmlTable(const std::vector<std::vector<std::string>>& cells,
                      const std::string& style) {
  std::string html = absl::StrCat("<div class='scroll'><table class='", style, "'>");
  for (const std::vector<std::string>& row : cells) {
    const char* tag = &row == &cells.front() ? "th" : "td";
    html += "<tr>";
    for (const std::string& cell : row) absl::StrAppend(&html, "<", tag, ">", cell, "</", tag, ">");
    html += "</tr>";
  }
  return html + "</table></div>";
}

std::string TextCell(std::string_view text) {
  const std::string html = Html(text);
  return absl::StrCat("<bdi title='", html, "'>", html, "</bdi>");
}

std::string Report(const Outcome& outcome, const std::string& log_name) {
  const ModelView& model = outcome.model;
  const bool choices = model.options.loss().has_choice();
  const Verdict verdict = choices ? JudgeChoices(outcome) : Judge(outcome);
  const char* question = choices                  ? "Do the lists beat popularity"
                         : outcome.table.one_task ? "Do the shared columns help"
                                                  : "Would a learned prior help";
  const std::string facts = absl::StrCat(
      Counted(outcome.scores.all.rows, "row"), " scored &middot; ",
      Counted(model.stats.tasks(), "task"), " &middot; ", LossName(model.options.loss()), " loss",
      choices ? "" : " &middot; " + FamilyName(model.options.family()) + " prior");
  std::string html;
  if (outcome.ranking) html += RankingSections(*outcome.ranking);
  if (outcome.scores.all.rows > 0 && choices) {
    absl::StrAppend(&html, HistorySection(outcome), CurveSection(outcome));
  } else if (outcome.scores.all.rows > 0) {
    if (!outcome.table.one_task) html += HistorySection(outcome) + DifferenceSection(outcome);
    absl::StrAppend(&html, ScoreSection(outcome), CurveSection(outcome),
                    CalibrationSection(outcome), TaskCalibrationSection(outcome.scores.by_task));
  }
  absl::StrAppend(&html, SharedSection(model), ColumnSection(outcome.table),
                  WildRowSection(model.stats), PriorSections(model), CandidateSection(outcome));
  return Page(log_name, question, verdict, facts, html);
}

}  // namespace priorstream::replay
