#ifndef PRIORSTREAM_LEARN_LINEAR_ROWS_H_
#define PRIORSTREAM_LEARN_LINEAR_ROWS_H_

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/likelihood.h"
#include "learn/factors/tastes.h"
#include "learn/shared_table.h"

namespace priorstream::learn::linear {

// A checked row with its names resolved: all that the maths sees of a request or a table.
struct Row {
  // The declared features; null if they are all 0.
  const double* features;
  // NaN if there is none.
  double label;
  double time;
  double weight;
  double offset;
  // What earlier rows have told its item; null if nothing.
  const SharedTable::Message* item;
  // Its named features, in `Rows::named`.
  std::uint32_t named_begin;
  std::uint32_t named_end;
  // The number of its item's entry, if it is being learned and its trail is to name that.
  std::int32_t item_number = -1;
  factors::Term factors = {};
  // Its shared values are in `Rows::named` too, from here to its named features.
  std::uint32_t shared_begin = 0;
  // The sum of those of them that are not features as well, which tells rows apart in a trail.
  std::uint64_t fingerprint = 0;
  // The sum of their effects.
  gibbs::Moments shared = {};
};

// Consecutive rows of one task.
struct Rows {
  std::span<const Row> rows;
  // (column, value) pairs.
  const double* named = nullptr;

  int size() const { return static_cast<int>(rows.size()); }
  const Row& operator[](std::ptrdiff_t i) const { return rows[i]; }
  std::span<const double> SharedOf(std::ptrdiff_t i) const {
    return {named + rows[i].shared_begin, named + rows[i].named_begin};
  }
  // NaN if they have no times.
  double LatestTime() const {
    double latest = NAN;
    for (const Row& row : rows) latest = latest > row.time ? latest : row.time;
    return latest;
  }
};

// Holds rows, of any tasks. Reusing one reuses its memory.
struct RowStore {
  std::vector<Row> rows;
  std::vector<double> named;

  void Clear() {
    rows.clear();
    named.clear();
  }
  Rows Slice(std::size_t first, std::size_t count) const {
    return {std::span(rows).subspan(first, count), named.data()};
  }
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_ROWS_H_
