#ifndef PRIORSTREAM_REPLAY_TABLE_RECORDS_H_
#define PRIORSTREAM_REPLAY_TABLE_RECORDS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "replay/table/lines.h"

namespace priorstream::replay {

// A table's rows as cells of text, whatever its format. Empty rows are passed over.
class Records {
 public:
  virtual ~Records() = default;

  // False at the end.
  virtual absl::StatusOr<bool> Next() = 0;

  // Valid until the next call of `Next`.
  const std::vector<std::string_view>& cells() const { return cells_; }
  // Likewise, the values of a cell that is a list, which a delimited table never has.
  std::span<const std::string_view> list(std::size_t column) const {
    return column < lists_.size() ? lists_[column] : std::span<const std::string_view>();
  }
  // Of a table with types: for each column, the number that stands in place of its cell, or NaN.
  // Otherwise it is empty.
  std::span<const double> numbers() const { return numbers_; }
  // Likewise, what stands in place of the cell of times.
  std::optional<std::int64_t> time() const { return time_; }
  // True only if the cells are all ASCII.
  bool ascii() const { return ascii_; }
  // The line on which the row begins.
  std::uint64_t line() const { return line_; }

 protected:
  std::vector<std::string_view> cells_;
  std::vector<std::vector<std::string_view>> lists_;
  std::vector<double> numbers_;
  std::optional<std::int64_t> time_;
  bool ascii_ = false;
  std::uint64_t line_ = 0;
};

// The cell of a list that has values.
inline constexpr std::string_view kListCell = "[...]";

// Whether the row has no such key, which only JSON Lines can say.
inline bool IsAbsent(std::string_view cell) { return cell.data() == nullptr; }

// As a delimiter: any number of spaces, as between columns that are lined up.
inline constexpr const char* kSpaces = "  ";

// Cells lose the spaces around them, unless those are inside quotes. `delimiter`
// is one character, `kSpaces`, or "::", under which quotes are ordinary text. Between
// tabs they are text too in a row that otherwise does not fit `names`, if there are any.
std::unique_ptr<Records> ReadDelimited(LineReader& lines, const std::string& delimiter,
                                       std::vector<std::string> names = {});

// Whether only empty cells, or columns without a name, are in excess.
bool FitsColumns(const std::vector<std::string_view>& cells, const std::vector<std::string>& names);

// What a JSON array is: one cell that is a list, or a column for each element.
enum class ArrayUse { kList, kColumns, kListIfText };

// A cell for each of `names`, to which every new key is appended. Nested keys are
// joined by dots, and null is an empty cell. The first two arguments must outlive it.
std::unique_ptr<Records> ReadJsonLines(LineReader& lines, std::vector<std::string>& names,
                                       std::function<ArrayUse(const std::string& key)> array_use);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_RECORDS_H_
