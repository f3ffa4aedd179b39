#ifndef PRIORSTREAM_REPLAY_TABLE_CELLS_H_
#define PRIORSTREAM_REPLAY_TABLE_CELLS_H_

#include <cstdint>
#include <string>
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
// Whether it is a number but for a unit, a currency, brackets or a trailing sign.
bool IsDressedNumber(std::string_view cell);
// Whether it is a number with a fraction after `mark`, which cannot be a mark
// between thousands: 12,5 and 0,125 but not 1,250.
bool ShowsDecimalMark(std::string_view cell, char mark);

class NumberReader {
 public:
  // `mark` is '.', ',' or, to leave it to the first cell that shows one, 0. Until
  // then 1,250 is refused, and so is 1.250 unless `point_is_likely`.
  explicit NumberReader(char mark = '.', bool point_is_likely = true)
      : mark_(mark), point_is_likely_(point_is_likely) {}

  // The quick way for an ordinary cell. If it fails, ask `Read`.
  bool ReadPlain(std::string_view cell, double& value) const;

  // Also takes a sign in front, a decimal comma, and true or false.
  absl::StatusOr<double> Read(std::string_view cell);

 private:
  absl::Status CheckMark(std::string_view cell, char mark);

  char mark_;
  bool point_is_likely_;
};

// Microseconds since the Unix epoch, from ISO 8601. Without a zone it is UTC.
absl::StatusOr<std::int64_t> ReadIsoTime(std::string_view cell);
// The same from a count of units. 0 means seconds, and refuses a count that is
// far more likely to be of smaller units.
absl::StatusOr<std::int64_t> ReadUnixTime(double count, std::int64_t microseconds_per_unit);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_CELLS_H_
