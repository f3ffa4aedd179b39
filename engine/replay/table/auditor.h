#ifndef PRIORSTREAM_REPLAY_TABLE_AUDITOR_H_
#define PRIORSTREAM_REPLAY_TABLE_AUDITOR_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "absl/status/status.h"
#include "replay/source.h"
#include "replay/table/columns.h"
#include "replay/table/rounded_ids.h"
#include "replay/table/row_parser.h"
#include "replay/tally.h"

namespace priorstream::replay {

// Whether the text is what a spreadsheet's row of totals is called.
bool IsNamedAsTotal(std::string_view text);

// Looks across rows for what no single row shows: 0/1 labels taken for
// quantities, a row of totals, categories that are too many or nearly alike, ids that
// were rounded, and times that do not fit their unit.
class Auditor {
 public:
  // The first four must outlive it. `warnings` are given once the first rows have been read.
  // Unless the model `shares` wide columns by itself, its categories are limited.
  Auditor(const TableOptions& options, const Columns& columns, const v1::ModelOptions& model,
          const Listeners& listeners, std::vector<std::string> warnings, bool shares);

  absl::Status Check(const Row& row);
  // At the end of the table.
  void Finish();

 private:
  void Sample(const Row& row);
  void WarnOfSample();
  void WarnOfUnused();
  // `text` is shown, and `key` is the same for texts that may mean one thing.
  void CheckSpelling(const Row& row, const std::string& column, std::string_view text,
                     std::string key, const char* noun);
  void CheckRounding(const Row& row, const std::string& column, std::string_view id);
  void WarnOfId(const Row& row, std::string_view id);
  void CheckTime(const Row& row);
  void WarnOfTimes() const;
  absl::Status CheckTotals(const Row& row);
  void CheckShared(const Row& row);
  void CheckStillText(const Row& row, const Columns::Text& column, std::string_view value);
  absl::Status CheckNamed(const Row& row);
  absl::Status CheckFeature(const Row& row, const std::string& column, const std::string& value);

  const TableOptions& options_;
  const Columns& columns_;
  const v1::ModelOptions& model_;
  const Listeners& listeners_;
  std::vector<std::string> warnings_;
  const bool shares_;
  std::uint64_t rows_ = 0;
  // How many of `Columns::unused` have been named. JSON Lines may bring more.
  std::size_t named_unused_ = 0;

  // Of the first rows.
  std::set<double> labels_;
  std::int64_t first_time_ = 0;

  // By column.
  std::map<std::string, RoundedIds> rounded_;
  std::vector<RoundedIds> rounded_shared_;
  // Times that are dates, and counts that are recent only in a larger unit than the
  // declared one. Smaller counts show a clock that does not start in 1970.
  RowTally dates_;
  RowTally counts_;
  RowTally of_larger_unit_;
  bool has_own_clock_ = false;

  double label_sum_ = 0;
  // The line of the latest row, if its task is named as a total would be.
  std::uint64_t total_line_ = 0;

  // Named features, as the model calls them, and how many of them count towards its limit.
  std::unordered_set<std::string> features_;
  std::size_t limited_features_ = 0;
  // The first spelling of each feature and sampled id.
  std::map<std::string, std::string> spellings_;
  std::set<std::string> warned_columns_;
  std::string feature_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_AUDITOR_H_
