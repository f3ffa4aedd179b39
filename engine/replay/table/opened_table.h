#ifndef PRIORSTREAM_REPLAY_TABLE_OPENED_TABLE_H_
#define PRIORSTREAM_REPLAY_TABLE_OPENED_TABLE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "replay/table/cells.h"
#include "replay/table/columns.h"
#include "replay/table/records.h"
#include "replay/table/survey.h"
#include "replay/table/table_source.h"
#include "replay/table/times.h"

namespace priorstream::replay {

// A table whose first rows have shown its form, the use of each column, and the model that it
// asks for. Its members refer to each other, so it stays where it is.
struct OpenedTable {
  enum class Form { kDelimited, kJsonLines, kTyped };

  OpenedTable(std::istream& in, TableOptions given) : lines(in), options(std::move(given)) {}
  absl::Status Open(const TableInput& input, const ModelChoice& choice, const Listeners& listeners);

  LineReader lines;
  TableOptions options;
  Form form = Form::kDelimited;
  bool has_header = false;
  std::vector<std::string> names;
  Survey survey;
  Columns columns;
  v1::ModelOptions model;
  NumberReader numbers;
  DateStyle dates;
  // Whether the model shares a column that comes to have many values.
  bool shares = false;
  // What may mislead in the choice of columns.
  std::vector<std::string> warnings;

  // Before the first row, or at it if `has_record`.
  std::shared_ptr<Records> records;
  bool has_record = false;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_OPENED_TABLE_H_
