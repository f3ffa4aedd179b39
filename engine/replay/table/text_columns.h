#ifndef PRIORSTREAM_REPLAY_TABLE_TEXT_COLUMNS_H_
#define PRIORSTREAM_REPLAY_TABLE_TEXT_COLUMNS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "priorstream/v1/model.pb.h"
#include "replay/column_use.h"
#include "replay/table/columns.h"
#include "replay/table/survey.h"

namespace priorstream::replay {

// What the model that a table is read for can do with text.
struct Sharing {
  // `existing` is the model, if there is one already. Without `allowed` nothing is shared.
  static Sharing Of(const v1::ModelOptions& options, const v1::ModelOptions* existing,
                    bool allowed);

  const v1::ModelOptions* existing = nullptr;
  // It shares a column that has more values than this, and so refuses none. 0: it does not.
  std::size_t own_values = 0;
  // Whether a new model may be given shared columns that no flag asks for.
  bool chooses = false;
  // As in `ModelChoice`.
  bool has_only_other_tasks = false;
};

// Finds the text among the columns that no flag has listed, and makes each column of text
// the task's own or shared. `columns.shared` ends as the model declares them.
absl::Status ChooseTextColumns(const Survey& survey, const Sharing& sharing,
                               const TableOptions& options, Columns& columns);

// For a table of items: those of its columns that `model` shares are text, as are those that
// `survey` calls so.
absl::Status ChooseItemColumns(const Survey& survey, const v1::ModelOptions& model,
                               Columns& columns);

// Such as --shared a,b, to be pasted into a shell.
std::string FlagWith(const char* flag, const std::vector<std::string>& names);

// What in the choice of columns, or in the survey, may mislead.
std::vector<std::string> ColumnWarnings(const Survey& survey, const std::vector<std::string>& names,
                                        const TableOptions& options, const Columns& columns);

// Fails unless a table with no column of tasks may be learned as one task.
absl::Status CheckOneTask(const Survey& survey, const Sharing& sharing,
                          const std::vector<std::string>& names, const TableOptions& options,
                          const Columns& columns);

TableUse UseOf(const Survey& survey, const Columns& columns);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_TEXT_COLUMNS_H_
