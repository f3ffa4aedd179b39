#include "learn/linear/schedule.h"

#include <algorithm>

#include "learn/linear/state.pb.h"

namespace priorstream::learn::linear {
namespace {

// A version comes when the rows have grown by this share, and at least this often. After
// warm-up it comes a little sooner, since it takes effect later.
constexpr double kWarmGrowth = 0.06;
constexpr double kGrowth = 0.055;
constexpr double kLongestVersion = 1 << 18;
// What a stale prior costs each row goes with the interval over the square of the rows. Once
// that is negligible it is held there: the growth is the rows over this, if that is more.
constexpr double kRowsForDoubling = 1 << 22;
// Under a half-life, eight times in each, but not more often than this.
constexpr std::uint64_t kShortestFade = 32;

double FadingInterval(const Snapshot& snapshot) {
  const v1::HalfLife& half_life = snapshot.options().prior_half_life();
  return half_life.has_rows() ? std::max<double>(half_life.rows() / 8, kShortestFade) : HUGE_VAL;
}

// A version costs the cube of the width and a row its square, so wider models
// publish less often.
double Width(const Snapshot& snapshot) { return meta::Breadth(snapshot.units) / 32; }

std::uint64_t NoveltyInterval(const Snapshot& snapshot) {
  return 256 * static_cast<std::uint64_t>(1 + Width(snapshot) * Width(snapshot));
}

// A slice costs more with the width and the components, and a long stream can wait.
std::uint64_t SliceRows(const Snapshot& snapshot, std::uint64_t rows, double share_of_rows) {
  const double breadth = meta::Breadth(snapshot.units);
  const double components = std::max(snapshot.ensemble.search().components(), 4);
  return static_cast<std::uint64_t>(
      std::max({16.0, breadth * breadth / 3, share_of_rows * static_cast<double>(rows)}) *
      components * components / 16);
}
constexpr double kSliceShare = 1.0 / 1024;

}  // namespace

meta::Ensemble::Sleepers Schedule::sleepers() const {
  using enum meta::Ensemble::Sleepers;
  return IsMature() ? kAll : age() >= 1 << 16 ? kSimpler : kNone;
}

std::uint64_t Schedule::Room(const Snapshot& snapshot, bool watchful) const {
  // A slice waits for the work before it.
  const std::uint64_t due = std::min(next_version_, work_due_ == kNever ? next_slice_ : work_due_);
  const std::uint64_t room = std::max(due, rows_ + 1) - rows_;
  if (!watchful) return room;
  const std::uint64_t interval = NoveltyInterval(snapshot);
  return std::min(room, interval - rows_ % interval);
}

bool Schedule::IsStale(const Snapshot& snapshot) const {
  if (!snapshot.options().has_prior_half_life()) return false;
  const v1::HalfLife& half_life = snapshot.options().prior_half_life();
  return half_life.has_microseconds() && rows_ >= version_rows_ + kShortestFade &&
         8 * (clock_ - version_clock_) >= static_cast<double>(half_life.microseconds());
}

std::uint64_t Schedule::Count(const Snapshot& snapshot, std::uint64_t rows,
                              std::span<const std::int64_t> times) {
  if (times.empty()) rows_ += rows;
  for (std::size_t i = 0; i < times.size(); ++i) {
    const auto time = static_cast<double>(times[i]);
    if (rows_++ == 0) clock_ = version_clock_ = time;
    clock_ = std::max(clock_, time);
    if (IsStale(snapshot)) return i + 1;
  }
  return rows;
}

void Schedule::Overhear(std::uint64_t rows, double clock) {
  if (rows_ == 0) clock_ = version_clock_ = clock;
  clock_ = std::max(clock_, clock);
  rows_ += rows;
}

// A step on scores that are more than this share of all overshoots.
std::uint64_t Schedule::Allowance(const Snapshot& snapshot) const {
  const double most = std::min(static_cast<double>(age()) / 4, 2 * FadingInterval(snapshot));
  return std::max(kShortestFade, static_cast<std::uint64_t>(most));
}

bool Schedule::IsOverdue(const Snapshot& snapshot) const {
  return IsStale(snapshot) &&
         4 * (clock_ - version_clock_) >=
             static_cast<double>(snapshot.options().prior_half_life().microseconds());
}

void Schedule::CountForgotten(std::uint64_t rows) {
  if (is_restarting()) return;
  for (std::uint64_t* due : {&next_version_, &work_due_}) {
    if (*due != kNever) *due -= std::min(rows, *due - rows_);
  }
}

bool Schedule::IsVersionDue(const Snapshot& snapshot, bool novel) const {
  return rows_ >= next_version_ || IsStale(snapshot) ||
         (novel && rows_ % NoveltyInterval(snapshot) == 0);
}

double Schedule::Left(const Snapshot& snapshot, std::uint64_t rows, double clock) const {
  double left = 1;
  for (const Era& era : eras_) {
    const std::uint64_t end_rows = std::max(rows, era.rows);
    const double end_clock = std::max(clock, era.clock);
    left *= Fading(era.half_life, static_cast<double>(end_rows - rows), end_clock - clock);
    rows = end_rows;
    clock = std::min(end_clock, clock_);
  }
  // A group's leader may hear of a task before it has counted all rows before that.
  rows = std::min(rows, rows_);
  return left * Fading(snapshot.options().prior_half_life(), static_cast<double>(rows_ - rows),
                       clock_ - clock);
}

void Schedule::ChangeHalfLife(const Snapshot& snapshot, const v1::HalfLife& before,
                              std::optional<double> now) {
  // Beyond so many, the oldest is taken to have been as the one after it.
  constexpr std::size_t kEras = 32;
  if (now) clock_ = version_clock_ = *now;
  const v1::HalfLife& half_life = snapshot.options().prior_half_life();
  if (rows_ == 0 || half_life.SerializeAsString() == before.SerializeAsString()) return;
  if (eras_.size() == kEras) eras_.erase(eras_.begin());
  eras_.push_back({before, rows_, clock_});
  const double interval = FadingInterval(snapshot);
  if (next_version_ != kNever && !is_restarting() &&
      interval < static_cast<double>(RowsToVersion())) {
    // The work that is under way takes effect first.
    next_version_ = std::max(rows_ + static_cast<std::uint64_t>(interval),
                             work_due_ == kNever ? 0 : std::min(work_due_, next_version_));
  }
}

void Schedule::BeginVersion(const Snapshot& snapshot, bool novel, bool warm) {
  const std::uint64_t stale_after = IsStale(snapshot) ? rows_ - version_rows_ : kNever;
  version_rows_ = rows_;
  version_clock_ = clock_;
  if (novel) novelty_rows_ = rows_;
  const double narrow =
      std::max(warm ? kWarmGrowth : kGrowth, static_cast<double>(age()) / kRowsForDoubling);
  const double growth = std::min(narrow * std::max(Width(snapshot), 1.0), 1.0);
  const double interval =
      std::min(std::clamp(growth * static_cast<double>(age()), 1.0, kLongestVersion),
               FadingInterval(snapshot));
  auto rows = static_cast<std::uint64_t>(interval);
  if (novelty_rows_) {
    rows = std::min(rows, std::max(NoveltyInterval(snapshot), (rows_ - *novelty_rows_) / 2));
  }
  next_version_ = rows_ + rows;
  // The rows that it has to be ready in. While the prior still moves, each of them costs accuracy.
  work_due_ = rows_ + 1 + std::min(rows, stale_after) / (IsMature() ? 4 : 32);
}

void Schedule::BeginSlice(const Snapshot& snapshot) {
  next_slice_ = work_due_ = rows_ + SliceRows(snapshot, age(), kSliceShare);
}

void Schedule::EndWork(const Snapshot& snapshot, bool sliced) {
  work_due_ = kNever;
  if (!snapshot.ensemble.searching()) {
    next_slice_ = kNever;
  } else if (sliced || next_slice_ == kNever) {
    // Most streams have one component, and should spend little on the search.
    const std::uint64_t pause =
        SliceRows(snapshot, age(), 1.0 / 8) - SliceRows(snapshot, age(), kSliceShare);
    next_slice_ =
        (sliced ? next_slice_ : rows_) + (snapshot.ensemble.search().doubtful() ? pause : 0);
  }
}

void Schedule::Restart(std::uint64_t rows) {
  start_ = version_rows_ = rows_;
  next_version_ = rows_ + rows;
  next_slice_ = kNever;
  novelty_rows_.reset();
}

void Schedule::Save(state::Schedule& stored) const {
  stored.set_rows(rows_);
  stored.set_start(start_);
  stored.set_next_version(next_version_);
  stored.set_next_slice(next_slice_);
  if (work_due_ != kNever) stored.set_work_due(work_due_);
  stored.set_version_rows(version_rows_);
  if (novelty_rows_) stored.set_novelty_rows(*novelty_rows_);
  stored.set_clock(clock_);
  stored.set_version_clock(version_clock_);
  for (const Era& era : eras_) {
    state::Schedule::Era& kept = *stored.add_eras();
    *kept.mutable_half_life() = era.half_life;
    kept.set_rows(era.rows);
    kept.set_clock(era.clock);
  }
}

void Schedule::Load(const state::Schedule& stored) {
  rows_ = stored.rows();
  start_ = stored.start();
  next_version_ = stored.next_version();
  next_slice_ = stored.next_slice();
  if (stored.has_work_due()) work_due_ = stored.work_due();
  version_rows_ = stored.version_rows();
  if (stored.has_novelty_rows()) novelty_rows_ = stored.novelty_rows();
  clock_ = stored.clock();
  version_clock_ = stored.version_clock();
  eras_.clear();
  for (const auto& era : stored.eras()) eras_.push_back({era.half_life(), era.rows(), era.clock()});
}

}  // namespace priorstream::learn::linear
