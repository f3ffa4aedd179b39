#ifndef PRIORSTREAM_REPLAY_TABLE_TIMES_H_
#define PRIORSTREAM_REPLAY_TABLE_TIMES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "replay/table/options.h"

// One cell's text as microseconds since the Unix epoch. An error's message goes on
// from the cell's text, as in "is not a time".
namespace priorstream::replay {

// What is known of a table's dates such as 01/02/2024.
struct DateStyle {
  DateOrder order = DateOrder::kUnknown;
  // By the options, and not by other dates. Only then may a year have two digits.
  bool declared = false;
};

// A date, perhaps with a time and a zone. Without a zone it is UTC. Text that is no
// date at all is `InvalidArgument`, and a date without one reading `OutOfRange`.
absl::StatusOr<std::int64_t> ReadDateTime(std::string_view cell, DateStyle style = {});

// The same, but for a day or a month without a time of day, when that ends.
absl::StatusOr<std::int64_t> ReadDateTimeEnd(std::string_view cell, DateStyle style = {});

// Whether a plain number is a date such as 20240314093000, which is far too many for seconds.
inline bool IsCompactDate(std::string_view cell, double count, std::int64_t units_per_second) {
  return units_per_second == 0 && cell.size() == 14 && count >= 1.9e13 && count < 2.2e13;
}

// For a date that begins with its day and month as numbers, the order that it must
// have: unknown for 01/02/2024. Nothing for any other cell.
std::optional<DateOrder> ShownDateOrder(std::string_view cell);

// From a count of units. 0 means seconds, and refuses a count that is far more
// likely to be of smaller units.
absl::StatusOr<std::int64_t> ReadUnixTime(double count, std::int64_t units_per_second);

// The way back, such as 2024-03-14T09:30:00.5Z.
std::string WrittenInIso(std::int64_t microseconds);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_TIMES_H_
