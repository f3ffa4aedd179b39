#ifndef PRIORSTREAM_REPLAY_TABLE_ROUNDED_IDS_H_
#define PRIORSTREAM_REPLAY_TABLE_ROUNDED_IDS_H_

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>

#include "replay/source.h"
#include "replay/tally.h"

namespace priorstream::replay {

// Watches one column for ids that were kept as floating-point numbers, and so lost
// their last digits: 1.2345E+15, or 1234567890123450000.
class RoundedIds {
 public:
  // A quick test, which most ids fail.
  static bool MayBe(const std::string& id) {
    return id.size() >= 5 && (id[0] == '-' || (id[0] >= '1' && id[0] <= '9')) &&
           (id.size() > kSpreadsheetDigits || id[1] == '.' || id[1] == ',' || id[2] == '.' ||
            id[2] == ',' || id[1] == 'E' || id[1] == 'e');
  }

  void Add(std::uint64_t line, const std::string& id);
  void Warn(const std::string& column, const Listeners& listeners) const;

 private:
  static constexpr std::size_t kSpreadsheetDigits = 15;
  // A double is printed with no more.
  static constexpr std::size_t kDoubleDigits = 17;

  bool HasZeroedTails() const;

  RowTally with_exponent_;
  // Ids of more digits than a spreadsheet keeps: some of them, and the most digits
  // that any has before its last zeros.
  RowTally long_;
  std::set<std::string> some_long_;
  std::size_t kept_digits_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_ROUNDED_IDS_H_
