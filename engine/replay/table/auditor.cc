#include "replay/table/auditor.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/rows.h"
#include "replay/table/cells.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

constexpr std::uint64_t kAuditedRows = 2000;

// As most ids do, and no total, no word for a missing id and no whole float.
inline bool EndsInWholeNumber(std::string_view id) {
  return !id.empty() && absl::ascii_isdigit(id.back()) &&
         (id.size() < 2 || id[id.size() - 2] != '.');
}

}  // namespace

bool IsNamedAsTotal(std::string_view text) {
  if (text.size() < 3 || text.size() > 11 || !absl::ascii_isalpha(text[2])) return false;
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  return lower == "total" || lower == "totals" || lower == "total:" || lower == "grand total" ||
         lower == "sum" || lower == "average" || lower == "mean";
}

Auditor::Auditor(const TableOptions& options, const Columns& columns, const v1::ModelOptions& model,
                 const Listeners& listeners, std::vector<std::string> warnings, bool shares)
    : options_(options),
      columns_(columns),
      model_(model),
      listeners_(listeners),
      warnings_(std::move(warnings)),
      shares_(shares),
      rounded_shared_(columns.shared.size()) {
  for (const Columns::Column& column : columns.dense)
    spellings_.emplace("features" + Fold(column.name), column.name);
}

absl::Status Auditor::Check(const Row& row) {
  if (++rows_ <= kAuditedRows) Sample(row);
  if (rows_ == kAuditedRows) WarnOfSample();
  total_line_ = 0;
  if (!EndsInWholeNumber(row.heading)) RETURN_IF_ERROR(CheckTotals(row));
  label_sum_ += row.label;
  if (columns_.task) CheckRounding(row, columns_.task->name, row.task);
  if (columns_.item) CheckRounding(row, columns_.item->name, row.item);
  if (columns_.time) CheckTime(row);
  if (columns_.task && !EndsInWholeNumber(row.task)) WarnOfId(row, row.task);
  if (columns_.item && !EndsInWholeNumber(row.item)) WarnOfId(row, row.item);
  if (!columns_.shared.empty()) CheckShared(row);
  if (columns_.sparse.empty() && columns_.categorical.empty()) return absl::OkStatus();
  return CheckNamed(row);
}

void Auditor::WarnOfId(const Row& row, std::string_view id) {
  const bool null =
      id == "NULL" || id == "null" || id == "nan" || id == "NaN" || id == "None" || id == "-";
  if (!null && (rows_ <= kAuditedRows || !id.ends_with(".0"))) return;
  if (!warned_columns_.insert(null ? "NULL" : ".0").second) return;
  listeners_.Warn(
      absl::StrCat("row ", row.line, ": the id ", Show(id), " is read as text, and ",
                   null ? "may stand for missing ids" : "differs from that without .0"));
}

void Auditor::CheckShared(const Row& row) {
  const Columns::Text* column = columns_.shared.data();
  RoundedIds* rounded = rounded_shared_.data();
  for (const std::string_view value : row.shared) {
    if (RoundedIds::MayBe(value)) rounded->Add(row.line, value);
    if (!column->only_value.empty()) CheckStillText(row, *column, value);
    ++column;
    ++rounded;
  }
}

// A column of numbers may begin with a long run of a word such as "unknown".
void Auditor::CheckStillText(const Row& row, const Columns::Text& column, std::string_view value) {
  if (value.empty() || value.back() > '9' || (value.front() > '9' && value.front() <= 'z') ||
      warned_columns_.contains(column.name) || !LooksNumeric(value))
    return;
  warned_columns_.insert(column.name);
  listeners_.Warn(absl::StrCat("row ", row.line, ", column ", Show(column.name), ": ", Show(value),
                               " is read as text, since the first rows have only ",
                               Show(column.only_value),
                               " there; if these are quantities, write a missing one as NA"));
}

absl::Status Auditor::CheckNamed(const Row& row) {
  for (const Columns::Text& column : columns_.categorical) {
    if (column.only_value.empty()) continue;
    const auto found = row.named.categories().find(column.name);
    if (found != row.named.categories().end()) CheckStillText(row, column, found->second);
  }
  for (const auto& [column, value] : row.named.categories()) {
    RETURN_IF_ERROR(CheckFeature(row, column, value));
    CheckRounding(row, column, value);
  }
  for (const auto& number : row.named.numbers())
    RETURN_IF_ERROR(CheckFeature(row, number.first, ""));
  return absl::OkStatus();
}

void Auditor::Finish() {
  if (rows_ < kAuditedRows) WarnOfSample();
  WarnOfUnused();
  for (const auto& [column, ids] : rounded_) ids.Warn(column, listeners_);
  for (std::size_t i = 0; i < rounded_shared_.size(); ++i) {
    rounded_shared_[i].Warn(columns_.shared[i].name, listeners_);
  }
  WarnOfTimes();
  if (total_line_ != 0) {
    listeners_.Warn(absl::StrCat("the last row, ", total_line_,
                                 ", is named like a row of totals, and is read as ",
                                 columns_.task ? "a task" : "data"));
  }
}

void Auditor::Sample(const Row& row) {
  if (!listeners_.on_warning) return;
  if (rows_ == 1 && !row.dated && options_.time_units_per_second <= 1) first_time_ = row.time;
  labels_.insert(row.label);
  if (columns_.task) {
    CheckSpelling(row, columns_.task->name, row.task, Fold(row.task),
                  options_.subject == Subject::kLog ? "tasks" : "ids");
  }
  if (columns_.item) CheckSpelling(row, columns_.item->name, row.item, Fold(row.item), "items");
  const auto check = [&](const std::string& column, std::string_view value) {
    feature_.assign(column).append("=").append(value);
    CheckSpelling(row, column, feature_, column + "=" + Fold(value), "values");
  };
  for (std::size_t i = 0; i < row.shared.size(); ++i) {
    if (!row.shared[i].empty()) check(columns_.shared[i].name, row.shared[i]);
  }
  if (row.list_values == 0) return;
  for (const auto* list : {&columns_.shared, &columns_.categorical}) {
    for (const Columns::Text& column : *list) {
      const auto found = row.named.lists().find(column.name);
      if (found == row.named.lists().end()) continue;
      for (const std::string& value : found->second.values()) check(column.name, value);
    }
  }
}

void Auditor::WarnOfUnused() {
  const auto names = std::span(columns_.unused).subspan(named_unused_);
  named_unused_ = columns_.unused.size();
  if (names.empty()) return;
  listeners_.Warn(absl::StrCat(
      "ignored the column", names.size() == 1 ? " " : "s ", ShowAll(names),
      ": under --loss choice every row is a choice, whatever else it holds; give a column to "
      "--time or --weight to use it, or to --ignore"));
}

void Auditor::WarnOfSample() {
  WarnOfUnused();
  for (const std::string& warning : warnings_) listeners_.Warn(warning);
  const bool binary = labels_ == std::set<double>{0, 1};
  if (columns_.label && binary && IsSquared(model_.loss())) {
    listeners_.Warn(absl::StrCat(
        "the labels in column ", Show(columns_.label->name),
        " look binary, and the loss is squared; for probabilities, pass --loss logistic"));
  }
  const std::int64_t seconds = first_time_ / 1'000'000;
  if (columns_.time && seconds >= 20000 && seconds <= 80000) {
    listeners_.Warn(absl::StrCat("column ", Show(columns_.time->name),
                                 " is read as Unix seconds; if ", seconds,
                                 " is a spreadsheet's count of days, save it as ISO 8601"));
  }
  if (columns_.time && seconds >= 19700101 && seconds <= 20991231 && seconds % 10000 <= 1231) {
    listeners_.Warn(absl::StrCat("column ", Show(columns_.time->name),
                                 " is read as Unix seconds; if ", seconds,
                                 " is a date, write it with dashes"));
  }
}

[[gnu::always_inline]] inline void Auditor::CheckRounding(const Row& row, const std::string& column,
                                                          std::string_view id) {
  if (RoundedIds::MayBe(id)) rounded_[column].Add(row.line, id);
}

void Auditor::CheckTime(const Row& row) {
  const auto where = [&] { return absl::StrCat("row ", row.line); };
  (row.dated ? dates_ : counts_).Add(where);
  if (row.dated || options_.time_units_per_second <= 1) return;
  // The years 1990 to 2100.
  const auto is_recent = [](double seconds) { return seconds >= 6.3e8 && seconds <= 4.1e9; };
  const double seconds = static_cast<double>(row.time) / 1e6;
  bool fits_larger = false;
  for (std::int64_t factor = 1000; factor <= options_.time_units_per_second; factor *= 1000) {
    fits_larger = fits_larger || is_recent(seconds * static_cast<double>(factor));
  }
  if (fits_larger) of_larger_unit_.Add(where);
  has_own_clock_ = has_own_clock_ || (!fits_larger && seconds < 6.3e8 && seconds != 0);
}

void Auditor::WarnOfTimes() const {
  const bool has_unit = options_.time_units_per_second != 0;
  const bool has_order = options_.date_order != DateOrder::kUnknown;
  if (!columns_.time) {
    if (has_unit) listeners_.Warn("--time-unit does nothing without --time COLUMN");
    if (has_order) listeners_.Warn("--date-order does nothing without --time COLUMN");
    return;
  }
  const std::string column = "column " + Show(columns_.time->name);
  if (of_larger_unit_.rows() > 0 && !has_own_clock_) {
    listeners_.Warn(absl::StrCat(column, " falls in January 1970 under this --time-unit ",
                                 of_larger_unit_.Where(),
                                 ", and would be recent in a larger unit; check the unit"));
  }
  if (has_unit && dates_.rows() > 0) {
    listeners_.Warn(absl::StrCat(column, " has a date ", dates_.Where(),
                                 ", to which --time-unit does not apply"));
  }
  if (has_order && counts_.rows() > 0) {
    listeners_.Warn(absl::StrCat(column, " has a number ", counts_.Where(),
                                 ", which is read as Unix time whatever --date-order says"));
  }
}

absl::Status Auditor::CheckTotals(const Row& row) {
  total_line_ = IsNamedAsTotal(row.heading) ? row.line : 0;
  const bool is_sum = std::abs(row.label - label_sum_) <= 1e-4 * std::abs(label_sum_);
  if (total_line_ != 0 && rows_ > 2 && is_sum && std::abs(label_sum_) > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("row ", row.line, columns_.task ? ", column " + Show(columns_.task->name) : "",
                     ": ", Show(row.heading),
                     " is a row of totals, whose label is the sum of those above; delete the row"));
  }
  return absl::OkStatus();
}

absl::Status Auditor::CheckFeature(const Row& row, const std::string& column,
                                   const std::string& value) {
  const bool limited = !shares_ || value.empty();
  if (!limited && features_.size() >= kAuditedRows) return absl::OkStatus();
  feature_.assign(column).append(value.empty() ? "" : "=").append(value);
  if (!features_.insert(feature_).second) return absl::OkStatus();
  const std::size_t limit =
      options_.subject == Subject::kItems ? limits::kItemFeatures : limits::kFeatures;
  if (limited && columns_.dense.size() + ++limited_features_ > limit) {
    return absl::InvalidArgumentError(absl::StrCat(
        "row ", row.line, ", column ", Show(column), ": ", Show(value.empty() ? column : value),
        " takes the model past its limit of ", limit,
        " features and categories; give a column of ids to --item, or to --ignore"));
  }
  CheckSpelling(row, column, feature_, Fold(column) + (value.empty() ? "" : "=" + Fold(value)),
                "features");
  return absl::OkStatus();
}

void Auditor::CheckSpelling(const Row& row, const std::string& column, std::string_view text,
                            std::string key, const char* noun) {
  key.insert(0, noun);
  if (key.ends_with(".0")) key.pop_back();  // A whole number that was stored as a float.
  if (key.ends_with('.')) key.pop_back();
  const std::string& first = spellings_.emplace(key, text).first->second;
  if (first == text || !warned_columns_.insert(column).second) return;
  listeners_.Warn(absl::StrCat("row ", row.line, ": ", Show(text), " and ", Show(first),
                               " are two ", noun, "; if they mean one, spell them alike"));
}

}  // namespace priorstream::replay
