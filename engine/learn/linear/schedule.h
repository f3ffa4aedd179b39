#ifndef PRIORSTREAM_LEARN_LINEAR_SCHEDULE_H_
#define PRIORSTREAM_LEARN_LINEAR_SCHEDULE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learn/linear/snapshot.h"

namespace priorstream::learn::linear {

namespace state {
class Schedule;
}

// When a version or a slice of a search is begun, and when it takes effect. Everything falls
// at a count of learned rows, so nothing depends on how the rows are cut into requests, or
// on how long the work takes.
class Schedule {
 public:
  std::uint64_t rows() const { return rows_; }
  // The rows since the prior was last begun afresh, and those of them before the last version.
  std::uint64_t age() const { return rows_ - start_; }
  std::uint64_t version_age() const { return version_rows_ - start_; }
  bool has_restarted() const { return start_ > 0; }
  // Whether the rows that it is begun from are still coming.
  bool is_restarting() const { return has_restarted() && version_age() == 0; }
  // The latest event time so far.
  double clock() const { return clock_; }
  meta::Ensemble::Sleepers sleepers() const;

  // Rows until something may be due. `watchful` adds the points at which a
  // feature that has begun to vary brings a version forward.
  std::uint64_t Room(const Snapshot& snapshot, bool watchful) const;
  // Counts rows, which have these times or none, up to one whose time makes a version
  // due. Returns how many.
  std::uint64_t Count(const Snapshot& snapshot, std::uint64_t rows,
                      std::span<const std::int64_t> times = {});
  // Forgotten rows bring what is due as much nearer as learned ones do.
  void CountForgotten(std::uint64_t rows);

  std::uint64_t RowsToVersion() const { return next_version_ - std::min(next_version_, rows_); }
  // The rows for which a task's filters are likely to hold. A member's last for one transaction.
  std::uint64_t Horizon() const { return next_version_ == kNever ? 4096 : RowsToVersion(); }
  std::uint64_t RowsToSlice() const { return next_slice_ - std::min(next_slice_, rows_); }
  // For a member of a group: no row count makes anything due any more.
  void Suspend() { next_version_ = next_slice_ = work_due_ = kNever; }
  // Counts rows that were learned elsewhere, up to that time.
  void Overhear(std::uint64_t rows, double clock);
  // The rows that a group may learn under one version, and whether its time has run out sooner.
  std::uint64_t Allowance(const Snapshot& snapshot) const;
  bool IsOverdue(const Snapshot& snapshot) const;

  bool IsVersionDue(const Snapshot& snapshot, bool novel) const;
  bool IsStale(const Snapshot& snapshot) const;
  bool IsSliceDue() const { return rows_ >= next_slice_; }
  // Whether the work that was begun takes effect now.
  bool IsWorkDue() const { return rows_ >= work_due_; }
  // The share of the prior's evidence that is left since that row and time, and since the last
  // version.
  double Left(const Snapshot& snapshot, std::uint64_t rows, double clock) const;
  double Keep(const Snapshot& snapshot) const {
    return Left(snapshot, version_rows_, version_clock_);
  }
  // The prior had the half-life `before` until now. `now`, if given, sets the clock.
  void ChangeHalfLife(const Snapshot& snapshot, const v1::HalfLife& before,
                      std::optional<double> now);

  // `novel` if a feature comes into use, which calls for several versions soon.
  void BeginVersion(const Snapshot& snapshot, bool novel, bool warm);
  void BeginSlice(const Snapshot& snapshot);
  // `snapshot` is the one that has taken effect.
  void EndWork(const Snapshot& snapshot, bool sliced);

  // The prior is begun afresh, from the next `rows` rows. No work is under way.
  void Restart(std::uint64_t rows);
  // So many rows have told the prior nothing, and no longer add to the age. A version is begun
  // next.
  void Discount(std::uint64_t rows) { start_ += rows; }

  void Save(state::Schedule& stored) const;
  void Load(const state::Schedule& stored);

 private:
  static constexpr std::uint64_t kNever = UINT64_MAX;

  // As in state.proto.
  struct Era {
    v1::HalfLife half_life;
    std::uint64_t rows;
    double clock;
  };

  // Whether the prior has nearly stopped moving.
  bool IsMature() const { return age() >= 1 << 18; }

  std::uint64_t rows_ = 0;
  std::uint64_t start_ = 0;
  std::uint64_t next_version_ = 1;
  std::uint64_t next_slice_ = kNever;
  std::uint64_t work_due_ = kNever;
  std::uint64_t version_rows_ = 0;
  std::optional<std::uint64_t> novelty_rows_;
  double clock_ = 0;
  double version_clock_ = 0;
  // Oldest first.
  std::vector<Era> eras_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SCHEDULE_H_
