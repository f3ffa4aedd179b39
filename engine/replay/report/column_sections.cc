#include "absl/strings/str_cat.h"
#include "replay/report/chart.h"
#include "replay/report/sections.h"
#include "replay/shared_text.h"

namespace priorstream::replay {
namespace {

std::string TextParagraphs(const std::vector<std::string>& lines) {
  std::string html;
  for (const std::string& line : lines) absl::StrAppend(&html, "<p>", Html(line), "</p>");
  return html;
}

}  // namespace

std::string ColumnSection(const TableUse& table) {
  const std::vector<std::string> lines = ColumnLines(table);
  if (lines.empty()) return "";
  return Section("Columns", "How the table was read.", TextParagraphs(lines));
}

std::string SharedSection(const ModelView& model) {
  constexpr std::size_t kMostPairs = 20;
  if (model.prior.shared().empty()) return "";
  std::vector<std::vector<std::string>> cells = SharedGroupTable(model.prior, kMostPairs);
  for (std::size_t row = 1; row < cells.size(); ++row) cells[row][0] = TextCell(cells[row][0]);
  return Section("Which columns and pairs matter",
                 "The gain is what each has added to the labels' log density, for each row. The "
                 "spread is the standard deviation of its values' effects on the score.",
                 HtmlTable(cells, "names") + TextParagraphs(SharedNotes(model, kMostPairs)));
}

}  // namespace priorstream::replay
