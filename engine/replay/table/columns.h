#ifndef PRIORSTREAM_REPLAY_TABLE_COLUMNS_H_
#define PRIORSTREAM_REPLAY_TABLE_COLUMNS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "replay/table/options.h"
#include "replay/table/records.h"

namespace priorstream::replay {

// The number, from 1, if that is how `column` is given.
std::optional<std::size_t> ColumnNumber(const std::string& column);

// What each column of a table is for.
struct Columns {
  struct Column {
    std::size_t index = 0;
    std::string name;
    // It is taken for numbers only because the first rows have nothing in it.
    bool unseen = false;
  };
  struct Text : Column {
    // At `TableOptions::tag_separator`.
    bool splits = false;
    // By --categorical, so that `TableOptions::missing` applies to it.
    bool listed = false;
    // If it is taken for text on the strength of just one value: that.
    std::string only_value{};
  };
  // The index of a shared column that the table lacks, at least so far.
  static constexpr std::size_t kNowhere = -1;

  std::optional<Column> task;
  std::optional<Column> label;
  std::optional<Column> item;
  std::optional<Column> time;
  std::optional<Column> weight;
  std::optional<Column> offset;
  std::optional<Column> propensity;
  std::optional<Column> position;
  std::vector<Column> dense;
  // Numeric keys of JSON Lines that its first row lacks.
  std::vector<Column> sparse;
  // Text that goes by name, and text that goes in `Rows.shared`.
  std::vector<Text> categorical;
  std::vector<Text> shared;
  // Without a name, and so expected to be empty.
  std::vector<std::size_t> blank;
  // Of a log of choices: the names of those that the options do not mention.
  std::vector<std::string> unused;
};

// Matches the options to `names`, exactly or else in any letter case. An empty
// `options.label` asks for no label. If `more_may_come`, as in JSON Lines, a
// feature or category that is not among `names` is left for `BindLateKey`.
absl::StatusOr<Columns> BindColumns(const std::vector<std::string>& names,
                                    const TableOptions& options, bool more_may_come);

// For the error of a table that has items and lacks its label.
inline constexpr const char* kChoiceHint =
    "; or, for a log of what was chosen, with no label, pass --loss choice";

// The error for a table that lacks the column of tasks.
absl::Status NoTaskColumn(const std::vector<std::string>& names, const TableOptions& options);

// Gives the key at `index`, which the first rows lacked, its use.
void BindLateKey(std::size_t index, const std::string& name, bool is_list,
                 const TableOptions& options, Columns& columns);

// An array is a list if the options call it text, and not if they name one of its elements.
ArrayUse UseOfArray(const std::string& key, const TableOptions& options);

// Fails if a feature or category of the options is not among `names`.
absl::Status CheckKeysCame(const std::vector<std::string>& names, const TableOptions& options);

// If the dense columns are `features` in another order or letter case, makes them
// those exactly.
void AdoptFeatures(const std::vector<std::string>& features, Columns& columns);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_COLUMNS_H_
