#ifndef PRIORSTREAM_LEARN_LINEAR_SCHEDULE_H_
#define PRIORSTREAM_LEARN_LINEAR_SCHEDULE_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "learn/linear/model.h"
#include "learn/linear/task_solver.h"

namespace priorstream::learn::linear {

namespace state {
class Schedule;
}

// When versions are published and searches advance. Everything falls at a count
// of learned rows, so nothing depends on how the rows are cut into requests.
class Schedule {
 public:
  std::uint64_t rows() const { return rows_; }
  std::uint64_t version_rows() const { return version_rows_; }
  // The latest event time so far.
  double clock() const { return clock_; }

  // Rows until something may be due. `watchful` adds the points at which a
  // feature that has begun to vary brings a version forward.
  std::uint64_t Room(const Model& model, bool watchful) const;
  // The first rows of `range`, up to one whose time makes a version due.
  int RoomInTime(const Model& model, const RowRange& range) const;

  std::uint64_t RowsToVersion() const { return next_version_ - std::min(next_version_, rows_); }

  void Count(const RowRange& range);
  void Count(std::uint64_t rows) { rows_ += rows; }
  // No row count makes a version due any more.
  void Suspend() { next_version_ = UINT64_MAX; }

  bool IsVersionDue(const Model& model, bool novel) const;
  bool IsSliceDue() const { return rows_ >= next_slice_; }
  // The share of the prior's evidence that is left since the last version.
  double Keep(const Model& model) const;

  // `novel` if a feature came into use, which calls for several versions soon.
  void Published(const Model& model, bool novel);
  void Sliced(const Model& model);

  void Save(state::Schedule& stored) const;
  void Load(const state::Schedule& stored);

 private:
  bool IsStale(const Model& model, std::uint64_t rows, double clock) const;

  std::uint64_t rows_ = 0;
  std::uint64_t next_version_ = 1;
  std::uint64_t next_slice_ = UINT64_MAX;
  std::uint64_t version_rows_ = 0;
  std::optional<std::uint64_t> novelty_rows_;
  double clock_ = 0;
  double version_clock_ = 0;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SCHEDULE_H_
