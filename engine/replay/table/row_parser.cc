#include "replay/table/row_parser.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/column_use.h"
#include "replay/rows.h"
#include "replay/table/records.h"
#include "replay/text.h"

namespace priorstream::replay {

absl::Status RowParser::Parse(const std::vector<std::string_view>& cells, Row& row) {
  cells_ = &cells;
  row_ = &row;
  row.skipped = false;
  for (const std::size_t index : columns_.blank) {
    if (cells[index].empty()) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "row ", row.line, ", column ", index + 1, ": ", Show(cells[index]),
        " is in a column without a name; name the column, or pass --ignore ", index + 1));
  }
  row.task = kOnlyTask;
  if (columns_.task) RETURN_IF_ERROR(ReadText(*columns_.task, Need::kRequired, row.task, task_));
  row.heading = columns_.task ? row.task : cells.front();
  RETURN_IF_ERROR(ParseOutcome(row));
  if (columns_.propensity) RETURN_IF_ERROR(ParseShowing(row));
  if (columns_.item) RETURN_IF_ERROR(ReadText(*columns_.item, Need::kRequired, row.item, item_));
  if (columns_.time) RETURN_IF_ERROR(ReadTime(*columns_.time, row));
  RETURN_IF_ERROR(ParseFeatures(row));
  if (!columns_.sparse.empty() || !columns_.categorical.empty() || row.list_values > 0) {
    RETURN_IF_ERROR(ParseNamed(row));
  }
  return columns_.shared.empty() ? absl::OkStatus() : ParseShared(row);
}

bool RowParser::ParseTime(const std::vector<std::string_view>& cells, Row& row) {
  cells_ = &cells;
  row_ = &row;
  row.skipped = false;
  return columns_.time && ReadTime(*columns_.time, row).ok() && !row.skipped;
}

[[gnu::always_inline]] inline absl::Status RowParser::ParseOutcome(Row& row) {
  if (columns_.label) {
    RETURN_IF_ERROR(ReadNumber(*columns_.label, Need::kRequired, row.label));
    if (const char* wanted = LabelRequirement(model_.loss(), row.label)) {
      return Fault(*columns_.label,
                   absl::StrCat("is not ", wanted, "; mend it, or choose another --loss"));
    }
  }
  if (columns_.weight) {
    RETURN_IF_ERROR(ReadNumber(*columns_.weight, Need::kRequired, row.weight));
    if (row.weight < 0) return Fault(*columns_.weight, "is negative; a weight must be 0 or more");
  }
  if (columns_.offset) RETURN_IF_ERROR(ReadNumber(*columns_.offset, Need::kOptional, row.offset));
  return absl::OkStatus();
}

absl::Status RowParser::ParseShowing(Row& row) {
  RETURN_IF_ERROR(ReadNumber(*columns_.propensity, Need::kRequired, row.propensity));
  if (!row.skipped && !(row.propensity > 0 && row.propensity <= 1)) {
    return Fault(*columns_.propensity,
                 "is not a propensity, which is above 0 and at most 1: the probability with which "
                 "the item was shown; mend it, and do not round a small one to 0");
  }
  if (!columns_.position) return absl::OkStatus();
  RETURN_IF_ERROR(ReadNumber(*columns_.position, Need::kRequired, row.position));
  if (row.position < 0 || row.position != std::floor(row.position)) {
    return Fault(*columns_.position, "is not a position; number the slots from 1, or from 0");
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status RowParser::ParseFeatures(Row& row) {
  row.dense.resize(columns_.dense.size());
  double* value = row.dense.data();
  const std::span<const double> typed = records_.numbers();
  for (const Column& column : columns_.dense) {
    if (!typed.empty() && !std::isnan(typed[column.index])) {
      *value = typed[column.index];
    } else if (!numbers_.ReadPlain(Cell(column), *value)) {
      RETURN_IF_ERROR(ReadFeature(column, *value));
    }
    ++value;
  }
  return model_.loss().has_experts() ? CheckLosses(row) : absl::OkStatus();
}

absl::Status RowParser::CheckLosses(const Row& row) const {
  if (!columns_.sparse.empty()) {
    return Fault(columns_.sparse.front(),
                 "is the loss of an expert that the first row lacks; give every row the same keys");
  }
  const double bound = model_.has_loss_bound() ? model_.loss_bound() : 1;
  for (std::size_t i = 0; i < row.dense.size(); ++i) {
    if (IsAbsent(Cell(columns_.dense[i])))
      return Fault(columns_.dense[i], "is no loss; give every row the same keys");
    if (row.dense[i] >= 0 && row.dense[i] <= bound) continue;
    return Fault(columns_.dense[i],
                 absl::StrCat("is outside [0, ", Number(bound),
                              "], where an expert's loss must "
                              "be; mend it, raise --loss-bound, or --ignore the column"));
  }
  return absl::OkStatus();
}

absl::Status RowParser::ParseNamed(Row& row) {
  row.named.Clear();
  row.list_values = 0;
  for (const Column& column : columns_.sparse) {
    if (IsAbsent(Cell(column))) continue;
    double value = 0;
    RETURN_IF_ERROR(ReadFeature(column, value));
    if (value != 0) (*row.named.mutable_numbers())[column.name] = value;
  }
  for (const Columns::Text& column : columns_.categorical) {
    std::string_view category;
    RETURN_IF_ERROR(ReadValues(column, /*is_shared=*/false, category, category_));
    if (!category.empty()) (*row.named.mutable_categories())[column.name] = category;
  }
  return absl::OkStatus();
}

absl::Status RowParser::ParseShared(Row& row) {
  row.shared.resize(columns_.shared.size());
  std::string_view* value = row.shared.data();
  std::string* composed = shared_.data();
  for (const Columns::Text& column : columns_.shared) {
    *value = column.index == Columns::kNowhere ? "" : Cell(column);
    const bool plain = !column.splits && !MayBeMissingText(*value) && value->back() != ']' &&
                       value->size() <= limits::kSharedValueBytes && (row.ascii || IsAscii(*value));
    if (!plain && column.index != Columns::kNowhere) {
      RETURN_IF_ERROR(ReadValues(column, /*is_shared=*/true, *value, *composed));
    }
    ++value;
    ++composed;
  }
  return absl::OkStatus();
}

absl::Status RowParser::ReadValues(const Columns::Text& column, bool is_shared,
                                   std::string_view& value, std::string& composed) {
  if (column.splits || !records_.list(column.index).empty()) {
    return ReadList(column, is_shared, value, composed);
  }
  const bool may_lack = !column.listed || (is_shared && options_.missing == Missing::kError);
  const std::string_view cell = Cell(column);
  if (may_lack && (cell.empty() || (!options_.na_is_text && IsMissingText(cell)))) {
    value = "";
    return absl::OkStatus();
  }
  if (is_shared) {
    value = cell;
    return ReadOtherText(column, Need::kOptional, limits::kSharedValueBytes, value, composed);
  }
  if (column.name.size() + cell.size() >= limits::kNameBytes) {
    return Fault(column, absl::StrCat("is longer than the limit of ", limits::kNameBytes,
                                      " bytes, with its column's name; for longer values, pass ",
                                      columns_.label ? "--shared " : "--tags ", Show(column.name)));
  }
  return ReadText(column, Need::kOptional, value, composed);
}

absl::Status RowParser::ReadList(const Columns::Text& column, bool is_shared,
                                 std::string_view& value, std::string& composed) {
  const std::span<const std::string_view> list = records_.list(column.index);
  parts_.assign(list.begin(), list.end());
  if (const std::string_view cell = Cell(column); list.empty() && !cell.empty()) {
    for (const absl::string_view part :
         absl::StrSplit(absl::string_view(cell.data(), cell.size()), options_.tag_separator)) {
      parts_.push_back(Trim({part.data(), part.size()}));
    }
  }
  std::erase_if(parts_, [&](std::string_view part) {
    return part.empty() || (!options_.na_is_text && IsMissingText(part));
  });
  value = "";
  if (parts_.empty()) return absl::OkStatus();
  if (parts_.size() == 1 && is_shared) {
    RETURN_IF_ERROR(ComposeText(column, parts_.front(), limits::kSharedValueBytes, composed));
    value = composed;
    return absl::OkStatus();
  }
  if (row_->list_values + std::ssize(parts_) > limits::kListValues) {
    return Fault(column, absl::StrCat("takes the row past the limit of ",
                                      Counted(limits::kListValues, "tag")));
  }
  row_->list_values += static_cast<int>(parts_.size());
  auto& values = *(*row_->named.mutable_lists())[column.name].mutable_values();
  for (const std::string_view part : parts_) {
    RETURN_IF_ERROR(ComposeText(column, part, limits::kSharedValueBytes, composed));
    if (std::find(values.begin(), values.end(), composed) == values.end()) *values.Add() = composed;
  }
  return absl::OkStatus();
}

absl::Status RowParser::ComposeText(const Column& column, std::string_view text,
                                    std::size_t most_bytes, std::string& composed) const {
  if (text.size() > most_bytes) {
    return Fault(column, absl::StrCat("is longer than the limit of ", most_bytes, " bytes"));
  }
  if (Compose(text, composed)) return absl::OkStatus();
  return Fault(column, records_.numbers().empty()
                           ? "is not UTF-8; save the file as UTF-8"
                           : "is not UTF-8; decode the column, or write its bytes in hexadecimal");
}

[[gnu::always_inline]] inline absl::Status RowParser::ReadNumber(const Column& column, Need need,
                                                                 double& value) {
  if (numbers_.ReadPlain(Cell(column), value)) return absl::OkStatus();
  return ReadOtherNumber(column, need, value);
}

absl::Status RowParser::ReadOtherNumber(const Column& column, Need need, double& value) {
  const std::string_view cell = Cell(column);
  value = 0;
  if (IsMissingNumber(cell)) return OnMissing(column, need);
  const absl::StatusOr<double> read = numbers_.Read(cell);
  if (read.ok()) {
    value = *read;
    return absl::OkStatus();
  }
  std::string what(read.status().message());
  if (absl::IsInvalidArgument(read.status())) {
    absl::StrAppend(&what, "; write it plainly, as in -1.5, or as true or false");
  }
  return Fault(column, what);
}

absl::Status RowParser::ReadFeature(const Column& column, double& value) {
  const std::string_view cell = Cell(column);
  absl::Status status = ReadNumber(column, Need::kOptional, value);
  if (status.ok()) return status;
  const std::string name = Show(column.name);
  if (IsMissingNumber(cell)) {
    if (!column.unseen) return status;
    return absl::InvalidArgumentError(absl::StrCat(
        status.message(), "; or, if the column is text, which its first rows do not show, pass ",
        "--shared ", name));
  }
  const bool numeric = LooksNumeric(cell);
  if (numeric && !IsDotted(cell)) return status;
  std::string flags = "--categorical " + name;
  if (columns_.label) flags += ", --shared " + name;
  if (options_.subject == Subject::kItems) flags += ", --tags " + name;
  if (options_.subject == Subject::kLog && !columns_.time && !IsDotted(cell) &&
      !absl::IsInvalidArgument(ReadDateTime(cell).status())) {
    flags = "--time " + name;
  }
  return Fault(
      column,
      absl::StrCat(numbers_.Read(cell).status().message(), "; ",
                   !numeric && IsDressedNumber(cell)
                       ? "write it plainly, as in -1.5, without a unit, currency or brackets, or "
                       : "",
                   "if the column is text, pass ", flags, " or --ignore ", name));
}

[[gnu::always_inline]] inline absl::Status RowParser::ReadText(const Column& column, Need need,
                                                               std::string_view& text,
                                                               std::string& composed) {
  text = Cell(column);
  if (!MayBeMissingText(text) && text.size() <= limits::kNameBytes &&
      (row_->ascii || IsAscii(text)))
    return absl::OkStatus();
  return ReadOtherText(column, need, limits::kNameBytes, text, composed);
}

absl::Status RowParser::ReadOtherText(const Column& column, Need need, std::size_t most_bytes,
                                      std::string_view& text, std::string& composed) {
  const std::string_view cell = Cell(column);
  if (cell.empty() || (!options_.na_is_text && IsMissingText(cell))) {
    text = "";
    return OnMissing(column, need, cell.empty() ? "" : " (or --na-is-text, if that is a name)");
  }
  if (cell == composed) return absl::OkStatus();
  RETURN_IF_ERROR(ComposeText(column, cell, most_bytes, composed));
  text = composed;
  return absl::OkStatus();
}

absl::Status RowParser::ReadTime(const Column& column, Row& row) {
  if (const std::optional<std::int64_t> typed = records_.time()) {
    row.time = *typed;
    row.dated = true;
    return absl::OkStatus();
  }
  const std::string_view cell = Trim(Cell(column));
  const std::int64_t units = options_.time_units_per_second;
  double count = 0;
  const bool plain = numbers_.ReadPlain(cell, count);
  if (!plain && IsMissingNumber(cell)) return OnMissing(column, Need::kRequired);
  row.dated = !plain || IsCompactDate(cell, count, units);
  absl::StatusOr<std::int64_t> read =
      row.dated ? ReadDateTime(cell, dates_) : ReadUnixTime(count, units);
  if (!read.ok() && row.dated && LooksNumeric(cell) && cell.back() <= '9') {
    RETURN_IF_ERROR(ReadNumber(column, Need::kRequired, count));
    row.dated = false;
    read = ReadUnixTime(count, units);
  }
  if (!read.ok()) return Fault(column, std::string(read.status().message()));
  row.time = *read;
  return absl::OkStatus();
}

absl::Status RowParser::OnMissing(const Column& column, Need need, const char* other_remedy) {
  const bool optional = need == Need::kOptional;
  if (optional && (IsAbsent(Cell(column)) || options_.missing == Missing::kZero)) {
    return absl::OkStatus();
  }
  if (options_.missing == Missing::kError) {
    return Fault(column, absl::StrCat("is a missing value; fill it in, or pass --missing skip",
                                      optional ? " or --missing zero" : "", other_remedy));
  }
  row_->skipped = true;
  return absl::OkStatus();
}

absl::Status RowParser::Fault(const Column& column, const std::string& what) const {
  const std::string_view cell = Cell(column);
  const std::string shown = IsAbsent(cell) ? "an absent key"
                            : cell.empty() ? "an empty cell"
                                           : Show(cell);
  return absl::InvalidArgumentError(
      absl::StrCat("row ", row_->line, ", column ", Show(column.name), ": ", shown, " ", what));
}

}  // namespace priorstream::replay
