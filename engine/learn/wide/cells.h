#ifndef PRIORSTREAM_LEARN_WIDE_CELLS_H_
#define PRIORSTREAM_LEARN_WIDE_CELLS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace priorstream::learn::wide {

// A shared value goes where a named feature does, as a (column, value) pair of numbers. Its column
// is negative, and its value is a hash of so many bits.
inline constexpr int kValueBits = 52;
inline double CodeOfColumn(int column) { return -1 - column; }

// One row's values, by shared column. Reusing one reuses its memory.
class Cells {
 public:
  // Pairs of one column are together, and take the place of any before them. Those of `row` come
  // after the task's `attributes`, and those of features are passed over. `item` is a name's hash.
  void Gather(int columns, std::span<const double> row, std::span<const double> attributes,
              std::optional<std::uint64_t> item) {
    ranges_.assign(columns, {});
    hashes_.clear();
    for (const std::span<const double> pairs : {attributes, row}) {
      for (std::size_t at = 0; at < pairs.size(); at += 2) {
        if (pairs[at] >= 0) continue;
        Range& range = ranges_[static_cast<int>(-1 - pairs[at])];
        if (at == 0 || pairs[at] != pairs[at - 2]) range = {static_cast<int>(hashes_.size()), 0};
        ++range.size;
        hashes_.push_back(static_cast<std::int64_t>(pairs[at + 1]));
      }
    }
    item_ = item;
  }

  bool empty() const { return hashes_.empty(); }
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
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_CELLS_H_
