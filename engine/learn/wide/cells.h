#ifndef PRIORSTREAM_LEARN_WIDE_CELLS_H_
#define PRIORSTREAM_LEARN_WIDE_CELLS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace priorstream::learn::wide {

// A shared value goes where a named feature does, as a (column, value) pair of numbers. Its column
// is negative, and its value is a hash of so many bits.
inline constexpr int kValueBits = 52;
inline double CodeOfColumn(int column) { return -1 - column; }

// Shared values come first among (column, value) pairs.
inline bool HasValues(std::span<const double> pairs) { return !pairs.empty() && pairs[0] < 0; }

// Calls `visit(column, value)` for each shared value among (column, value) pairs.
template <class Visit>
void ForEachValue(std::span<const double> pairs, Visit visit) {
  for (std::size_t at = 0; at < pairs.size(); at += 2) {
    if (pairs[at] < 0)
      visit(-1 - static_cast<int>(pairs[at]), static_cast<std::int64_t>(pairs[at + 1]));
  }
}

// One row's values, by shared column. Reusing one reuses its memory.
class Cells {
 public:
  // A column's values in `row` take the place of those in the task's `attributes`. In each, those
  // of one column are together. `item` is its name's hash.
  void Gather(int columns, std::span<const double> row, std::span<const double> attributes,
              std::optional<std::uint64_t> item) {
    ranges_.assign(columns, {});
    hashes_.resize(std::max(hashes_.size(), (attributes.size() + row.size()) / 2));
    int size = 0;
    for (const std::span<const double> pairs : {attributes, row}) {
      int last = columns;
      ForEachValue(pairs, [&](int column, std::uint64_t value) {
        Range& range = ranges_[column];
        range = std::exchange(last, column) == column ? Range{range.begin, range.size + 1}
                                                      : Range{size, 1};
        hashes_[size++] = value;
      });
    }
    empty_ = size == 0;
    item_ = item;
  }

  bool empty() const { return empty_; }
  std::span<const std::uint64_t> Of(int column) const {
    return std::span(hashes_).subspan(ranges_[column].begin, ranges_[column].size);
  }
  std::span<const std::uint64_t> item() const {
    return item_ ? std::span(&*item_, 1) : std::span<const std::uint64_t>();
  }

 private:
  struct Range {
    int begin = 0;
    int size = 0;
  };

  std::vector<Range> ranges_;
  std::vector<std::uint64_t> hashes_;
  std::optional<std::uint64_t> item_;
  bool empty_ = true;
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_CELLS_H_
