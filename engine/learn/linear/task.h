#ifndef PRIORSTREAM_LEARN_LINEAR_TASK_H_
#define PRIORSTREAM_LEARN_LINEAR_TASK_H_

#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/cache.h"
#include "gibbs/sites.h"
#include "learn/linear/guard.h"
#include "learn/linear/mood.h"
#include "learn/linear/trail.h"

namespace priorstream::learn::linear {

// A task's record, unpacked. Reusing one reuses its memory.
struct Task {
  std::uint64_t rows = 0;
  // The model's row count after this task's last row.
  std::uint64_t stamp = 0;
  // The latest event time among its rows, or 0 if none had one.
  double time = 0;
  // The ensemble's epoch that the window's sites and the filters are for.
  std::uint64_t epoch = 0;
  // (column, value) pairs.
  std::vector<double> attributes;
  Mood mood;
  gibbs::Cache cache;
  gibbs::SiteWindow window;
  // Whether its record has the next four, which one of format 1 lacks.
  bool extended = false;
  // The snapshot's, when it last learned a row.
  std::uint64_t generation = 0;
  Guard guard;
  Trail trail;
  factors::Tastes tastes;
  // The states of its filters, one after the other; see solve_row.cc. They only save time.
  // But they round otherwise than the cache, so only `Observer::Solve` may choose to drop them.
  std::vector<double> filters;

  // An empty record is a task with no rows. False if its lists do not add up.
  bool Unpack(std::span<const double> record);
  std::size_t PackedSize(bool with_filters) const;
  void Pack(std::vector<double>& record, bool with_filters) const;

  // Whether a record's memory holds so many numbers, without much to spare.
  static bool Fits(const std::vector<double>& record, std::size_t size) {
    return size <= record.capacity() && record.capacity() <= size + size / 2;
  }
  static std::uint64_t RowsOf(const std::vector<double>& record) {
    return record.empty() ? 0 : static_cast<std::uint64_t>(record[0]);
  }

  // Makes `out` the potential of all its rows.
  void ToPotential(gibbs::Index columns, gibbs::Potential& out) const {
    out.Reset(columns);
    cache.AppendTo(out);
    window.AppendTo(out, 0, window.size());
  }
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_TASK_H_
