#ifndef PRIORSTREAM_REPLAY_TABLE_CELLS_H_
#define PRIORSTREAM_REPLAY_TABLE_CELLS_H_

#include <string_view>

#include "absl/status/statusor.h"

// One cell's text as a value. An error's message goes on from the cell's text, as
// in "is not a number".
namespace priorstream::replay {

// Empty, or one of the ways in which programs write that a number is missing.
bool IsMissingNumber(std::string_view cell);
// The same for text, where "null" and "nan" could be names.
bool IsMissingText(std::string_view cell);

// Whether the cell is a number under either decimal mark, or true or false.
bool LooksNumeric(std::string_view cell);
// These too are read as 1 and 0, but may as well be the name of a column.
bool IsYesOrNo(std::string_view cell);
// Whether it is a number but for a unit, a currency, brackets or a trailing sign.
bool IsDressedNumber(std::string_view cell);

// How a table writes its numbers.
struct NumberStyle {
  // The decimal mark, '.' or ',', or 0 while it is unknown.
  char mark = 0;
  // Whether the other of the two is known to separate thousands.
  bool grouped = false;
};

// The style that a number must have. 12,5 and 0,125 show a mark, 1.250,5 and
// 1.250.000 show all, and 1,250 shows nothing.
NumberStyle ShownStyle(std::string_view cell);

class NumberReader {
 public:
  // What `style` leaves open is settled by the first cell that shows it. Until then
  // 1,250 is refused, and so is 1.250 unless `point_is_likely`.
  explicit NumberReader(NumberStyle style = {'.', false}, bool point_is_likely = true)
      : style_(style), point_is_likely_(point_is_likely) {}

  // A JSON number such as 1.250 has a decimal point, whatever the text beside it has.
  static NumberReader ForJson(char declared_mark) {
    NumberReader reader({declared_mark == 0 ? '.' : declared_mark, declared_mark == '.'});
    reader.learns_grouping_ = declared_mark != ',';
    return reader;
  }

  // The quick way for an ordinary cell. If it fails, ask `Read`.
  bool ReadPlain(std::string_view cell, double& value) const;

  // Also takes a sign in front, a decimal comma, separators between thousands, true
  // or false, and yes or no.
  absl::StatusOr<double> Read(std::string_view cell);

 private:
  NumberStyle style_;
  bool point_is_likely_;
  bool learns_grouping_ = true;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_CELLS_H_
