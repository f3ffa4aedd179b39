#ifndef PRIORSTREAM_REPLAY_TALLY_H_
#define PRIORSTREAM_REPLAY_TALLY_H_

#include <cstdint>
#include <string>

#include "replay/text.h"

namespace priorstream::replay {

// The rows that one warning is about: how many, and which came first.
class RowTally {
 public:
  // `describe` is called only for the first, and returns such as "row 7".
  template <class Describe>
  void Add(const Describe& describe, std::uint64_t rows = 1) {
    if (rows_ == 0) first_ = describe();
    rows_ += rows;
  }

  std::uint64_t rows() const { return rows_; }
  const std::string& first() const { return first_; }
  // Such as "in 2 rows (first: row 7)".
  std::string Where() const { return "in " + Counted(rows_, "row") + " (first: " + first_ + ")"; }

 private:
  std::uint64_t rows_ = 0;
  std::string first_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TALLY_H_
