#ifndef PRIORSTREAM_REPLAY_TABLE_OPTIONS_H_
#define PRIORSTREAM_REPLAY_TABLE_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace priorstream::replay {

inline constexpr std::size_t kMostRowBytes = std::size_t{16} << 20;
inline constexpr std::size_t kMostColumns = 16384;

// What to do with an empty or NA cell.
enum class Missing {
  kError,
  kSkip,  // Leave the row out.
  kZero,  // A feature or offset is 0, and a category is absent. Otherwise as kSkip.
};

// Of a date such as 01/02/2024.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// What a table is read for. Only a log has a label.
enum class Subject {
  kLog,
  kIds,    // The column `task` alone.
  kItems,  // Items, in the column `task`, and their features.
};

// How to read a table. A column is given by its name, or by its number from 1.
struct TableOptions {
  Subject subject = Subject::kLog;
  // Empty: the only column of a table with types.
  std::string task = "task";
  // If a log with shared columns or propensities lacks that column, all its rows are one task.
  bool task_is_optional = false;
  // What messages call that column.
  std::string task_flag = "--task";
  std::string label = "y";
  std::string item;
  std::string time;
  std::string weight;
  std::string offset;
  // Of a policy's log: the probability that it showed the item, and in which slot.
  std::string propensity;
  std::string position;
  // Empty: every column that has no other use. "none" is none, unless a column has that name.
  std::vector<std::string> features;
  std::vector<std::string> ignore;
  std::vector<std::string> categorical;
  std::vector<std::string> shared;
  // Shared too, with any number of values in a cell.
  std::vector<std::string> tags;
  std::string tag_separator = "|";
  // Each row is a choice of its item. There is no label, and there are no features.
  bool choices = false;

  // The columns' names, for a table without a header.
  std::vector<std::string> columns;
  // Empty, or 0 for `decimal`: whatever the table shows.
  std::string delimiter;
  char decimal = 0;
  std::uint64_t skip_rows = 0;
  Missing missing = Missing::kError;
  // Whether "NA" is an id or a category like any other.
  bool na_is_text = false;
  // Of a time that is a number. 0: seconds, unless it is too large to be.
  std::int64_t time_units_per_second = 0;
  DateOrder date_order = DateOrder::kUnknown;
  // Whether `Listeners::on_skipped_row` also hears of the rows that are left out by their times.
  bool reports_left_out = false;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_OPTIONS_H_
