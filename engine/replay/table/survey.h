#ifndef PRIORSTREAM_REPLAY_TABLE_SURVEY_H_
#define PRIORSTREAM_REPLAY_TABLE_SURVEY_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "replay/table/lines.h"
#include "replay/table/options.h"
#include "replay/table/records.h"

namespace priorstream::replay {

// What a table's first rows show of each column.
struct Survey {
  struct Column {
    // Nearly all its values are words. Numbers with a stray word, amounts and dates are not.
    bool is_text = false;
    // Whole numbers that seem to name things.
    bool looks_like_id = false;
    // It has values, and all are yes, no, true or false.
    bool only_truths = false;
    bool has_lists = false;
    bool has_na = false;
    // Cells that are not missing, and the different values in them.
    std::size_t filled = 0;
    std::size_t values = 0;
    // The bytes of the longest.
    std::size_t longest = 0;
    // Its value, if it has just one.
    std::string only_value;
    // If all its values are whole numbers: one that is written as 12.0 or 1,200 is.
    std::string formatted_id;
    // A cell that seems to hold several values, if many do.
    std::string several;
  };
  std::vector<Column> columns;
  // In JSON Lines, later rows may bring more.
  std::size_t first_row_columns = 0;
};

// Looks at the next 2,000 rows, or 4 MiB of them, and leaves them unread. `read` may add to
// `names`. A fault ends the survey, and is left for the reader to find.
absl::StatusOr<Survey> SurveyRows(LineReader& lines,
                                  const std::function<std::unique_ptr<Records>(LineReader&)>& read,
                                  const std::vector<std::string>& names,
                                  const TableOptions& options);

// The same, but it reads those 2,000 rows.
Survey SurveyRecords(Records& records, const std::vector<std::string>& names,
                     const TableOptions& options);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_SURVEY_H_
