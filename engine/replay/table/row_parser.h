#ifndef PRIORSTREAM_REPLAY_TABLE_ROW_PARSER_H_
#define PRIORSTREAM_REPLAY_TABLE_ROW_PARSER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "priorstream/v1/service.pb.h"
#include "replay/table/cells.h"
#include "replay/table/columns.h"
#include "replay/table/options.h"
#include "replay/table/records.h"
#include "replay/table/times.h"

namespace priorstream::replay {

// One row of a table, as values.
struct Row {
  std::uint64_t line = 0;
  // Its cells are known to be ASCII.
  bool ascii = false;
  // It has a missing cell, and the options say to leave it out.
  bool skipped = false;
  // Valid until the next row is read.
  std::string_view task;
  std::string_view item;
  // Empty where there is no value, or a list in `named`.
  std::vector<std::string_view> shared;
  // What would name a row of totals: the task, or else the first cell.
  std::string_view heading;
  double label = 0;
  double weight = 1;
  double offset = 0;
  double propensity = 1;
  double position = 1;
  std::int64_t time = 0;
  // It was written as a date, and not as a count of units.
  bool dated = false;
  std::vector<double> dense;
  v1::NamedFeatures named;
  // Those in the lists of `named`.
  int list_values = 0;
};

// Turns cells into a `Row`, and refuses whatever a model would: here the error can
// name the row and the column.
class RowParser {
 public:
  // The first four must outlive it.
  RowParser(const TableOptions& options, const Columns& columns, const v1::ModelOptions& model,
            const Records& records, NumberReader numbers, DateStyle dates)
      : options_(options),
        columns_(columns),
        model_(model),
        records_(records),
        numbers_(numbers),
        dates_(dates),
        shared_(columns.shared.size()) {}

  // `cells` has one for each column. Sets all of `row` but its line and `ascii`.
  absl::Status Parse(const std::vector<std::string_view>& cells, Row& row);
  // Sets only the time, and returns whether the row has one that can be read.
  bool ParseTime(const std::vector<std::string_view>& cells, Row& row);

 private:
  using Column = Columns::Column;
  // What becomes of a missing cell under `Missing::kZero`.
  enum class Need { kRequired, kOptional };

  absl::Status ParseOutcome(Row& row);
  absl::Status ParseShowing(Row& row);
  absl::Status ParseFeatures(Row& row);
  absl::Status CheckLosses(const Row& row) const;
  absl::Status ParseNamed(Row& row);
  absl::Status ParseShared(Row& row);
  // Gives the cell's value, or none, or else adds its several to the row's lists.
  absl::Status ReadValues(const Columns::Text& column, bool is_shared, std::string_view& value,
                          std::string& composed);
  absl::Status ReadList(const Columns::Text& column, bool is_shared, std::string_view& value,
                        std::string& composed);
  absl::Status ComposeText(const Column& column, std::string_view text, std::size_t most_bytes,
                           std::string& composed) const;
  absl::Status ReadNumber(const Column& column, Need need, double& value);
  absl::Status ReadOtherNumber(const Column& column, Need need, double& value);
  absl::Status ReadFeature(const Column& column, double& value);
  // `text` is the cell itself, or `composed`.
  absl::Status ReadText(const Column& column, Need need, std::string_view& text,
                        std::string& composed);
  absl::Status ReadOtherText(const Column& column, Need need, std::size_t most_bytes,
                             std::string_view& text, std::string& composed);
  absl::Status ReadTime(const Column& column, Row& row);
  absl::Status OnMissing(const Column& column, Need need, const char* other_remedy = "");
  absl::Status Fault(const Column& column, const std::string& what) const;
  std::string_view Cell(const Column& column) const { return (*cells_)[column.index]; }

  const TableOptions& options_;
  const Columns& columns_;
  const v1::ModelOptions& model_;
  const Records& records_;
  NumberReader numbers_;
  const DateStyle dates_;
  const std::vector<std::string_view>* cells_ = nullptr;
  Row* row_ = nullptr;

  // Texts that are not ASCII, in their composed form.
  std::string task_;
  std::string item_;
  std::string category_;
  std::vector<std::string> shared_;
  // Of the list that is being read.
  std::vector<std::string_view> parts_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_ROW_PARSER_H_
