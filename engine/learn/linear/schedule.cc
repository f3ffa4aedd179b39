#include "learn/linear/schedule.h"

#include <algorithm>

#include "learn/linear/state.pb.h"

namespace priorstream::learn::linear {
namespace {

// A version comes when the rows have grown by this share, and at least this often.
constexpr double kGrowth = 0.06;
constexpr double kLongestVersion = 1 << 18;
// Under a half-life, eight times in each, but not more often than this.
constexpr std::uint64_t kShortestFade = 32;

// A version costs the cube of the width and a row its square, so wider models
// publish less often.
double Width(const Model& model) { return meta::Breadth(model.units) / 32; }

std::uint64_t NoveltyInterval(const Model& model) {
  return 256 * static_cast<std::uint64_t>(1 + Width(model) * Width(model));
}

}  // namespace

std::uint64_t Schedule::Room(const Model& model, bool watchful) const {
  const std::uint64_t room = std::min(next_version_, next_slice_) - rows_;
  if (!watchful) return room;
  const std::uint64_t interval = NoveltyInterval(model);
  return std::min(room, interval - rows_ % interval);
}

bool Schedule::IsStale(const Model& model, std::uint64_t rows, double clock) const {
  const v1::HalfLife& half_life = model.options.prior_half_life();
  return half_life.has_microseconds() && rows >= version_rows_ + kShortestFade &&
         8 * (clock - version_clock_) >= static_cast<double>(half_life.microseconds());
}

int Schedule::RoomInTime(const Model& model, const RowRange& range) const {
  if (!model.options.prior_half_life().has_microseconds()) return range.size();
  double clock = clock_;
  for (int i = 0; i < range.size(); ++i) {
    clock = std::max(clock, static_cast<double>(range.rows.times(range.begin + i)));
    if (IsStale(model, rows_ + i + 1, clock)) return i + 1;
  }
  return range.size();
}

void Schedule::Count(const RowRange& range) {
  for (int i = range.begin; !range.rows.times().empty() && i < range.end; ++i) {
    const auto time = static_cast<double>(range.rows.times(i));
    if (rows_ == 0 && i == range.begin) clock_ = version_clock_ = time;
    clock_ = std::max(clock_, time);
  }
  rows_ += range.size();
}

bool Schedule::IsVersionDue(const Model& model, bool novel) const {
  return rows_ >= next_version_ || IsStale(model, rows_, clock_) ||
         (novel && rows_ % NoveltyInterval(model) == 0);
}

double Schedule::Keep(const Model& model) const {
  return Fading(model.options.prior_half_life(), static_cast<double>(rows_ - version_rows_),
                clock_ - version_clock_);
}

void Schedule::Published(const Model& model, bool novel) {
  version_rows_ = rows_;
  version_clock_ = clock_;
  if (novel) novelty_rows_ = rows_;
  const double growth = std::clamp(kGrowth * Width(model), kGrowth, 1.0);
  double interval = std::clamp(growth * static_cast<double>(rows_), 1.0, kLongestVersion);
  if (const v1::HalfLife& half_life = model.options.prior_half_life(); half_life.has_rows()) {
    interval = std::min(interval, std::max<double>(half_life.rows() / 8, kShortestFade));
  }
  auto rows = static_cast<std::uint64_t>(interval);
  if (novelty_rows_) {
    rows = std::min(rows, std::max(NoveltyInterval(model), (rows_ - *novelty_rows_) / 2));
  }
  next_version_ = rows_ + rows;
  if (!model.ensemble.searching() || next_slice_ == UINT64_MAX) Sliced(model);
}

void Schedule::Sliced(const Model& model) {
  next_slice_ = UINT64_MAX;
  if (!model.ensemble.searching()) return;
  const meta::ComponentSearch& search = model.ensemble.search();
  const double breadth = meta::Breadth(model.units);
  // A slice costs more with the width and the components, and a long stream can wait.
  // Most streams have one component, and their writes should not queue behind the search.
  const double components = std::max(search.components(), 4);
  const double patience = static_cast<double>(rows_) / (search.doubtful() ? 8 : 1024);
  next_slice_ =
      rows_ + static_cast<std::uint64_t>(std::max({16.0, breadth * breadth / 3, patience}) *
                                         components * components / 16);
}

void Schedule::Save(state::Schedule& stored) const {
  stored.set_rows(rows_);
  stored.set_next_version(next_version_);
  stored.set_next_slice(next_slice_);
  stored.set_version_rows(version_rows_);
  if (novelty_rows_) stored.set_novelty_rows(*novelty_rows_);
  stored.set_clock(clock_);
  stored.set_version_clock(version_clock_);
}

void Schedule::Load(const state::Schedule& stored) {
  rows_ = stored.rows();
  next_version_ = stored.next_version();
  next_slice_ = stored.next_slice();
  version_rows_ = stored.version_rows();
  if (stored.has_novelty_rows()) novelty_rows_ = stored.novelty_rows();
  clock_ = stored.clock();
  version_clock_ = stored.version_clock();
}

}  // namespace priorstream::learn::linear
