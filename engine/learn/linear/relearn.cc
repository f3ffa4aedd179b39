// How a task leaves a trail, and is learned again from it.

#include <algorithm>
#include <utility>

#include "learn/linear/solve.h"

namespace priorstream::learn::linear {

// A short task keeps all its rows in its record, where a new prior can renew them. So does one
// of the stream's first, which was learned under hardly any prior. Without a trail, pages are
// dropped.
void TurnPages(const Snapshot& snapshot, Task& task, std::vector<Page>& pages) {
  constexpr std::uint64_t kShort = 32;
  constexpr std::uint64_t kFirstRows = 512;
  // An event copies the open rows, and a sweep looks for each page.
  const std::size_t page_numbers = snapshot.features.shares()       ? 512
                                   : HasFactors(snapshot.options()) ? 256
                                                                    : 96;
  Trail& trail = task.trail;
  const std::uint64_t era = std::max<std::uint64_t>(snapshot.options().trail_rows(), kShort);
  if (!snapshot.keeps_trail() || task.rows - trail.later.rows < era) {
    const bool stays = trail.IsWhole() && (task.rows <= kShort || task.stamp <= kFirstRows);
    if (stays || trail.last < page_numbers) return;
    trail.Turn(trail.last, pages);
    if (snapshot.keeps_trail()) return;
    pages.pop_back();
    trail.earlier.page = trail.later.page = trail.next_page;
    return;
  }
  trail.Turn(trail.open.size(), pages);
  for (std::uint64_t page = trail.earlier.page; page < trail.later.page; ++page) {
    pages.push_back({page, {}, !trail.IsStart(page)});
  }
  trail.earlier = std::exchange(trail.later, {task.rows, trail.next_page});
  // Tastes are solved from the rows alone.
  factors::Tastes tastes = std::exchange(task.tastes, {});
  task.Pack(pages.emplace_back(trail.next_page++).numbers, /*with_filters=*/false);
  task.tastes = std::move(tastes);
}

void TaskSolver::Relearn(const Snapshot& snapshot, std::span<Footprint> footprints,
                         const double* numbers, Task& task,
                         absl::FunctionRef<void(std::span<Footprint>, const Solved&)> learned) {
  std::vector<Row> all;
  for (Footprint& footprint : footprints) {
    if (footprint.row.item_number >= 0) footprint.row.item = &footprint.seen;
    all.push_back(footprint.row);
  }
  const Rows rows{all, numbers};
  Solved solved;
  for (int begin = 0, count = 0; begin < rows.size(); begin += count) {
    count = std::min(MostLearned(snapshot), rows.size() - begin);
    if (PartsTotals(begin, begin + count, [&](int i) { return AreTotals(snapshot, rows, i); }))
      ++count;
    Learn(snapshot, {rows.rows.subspan(begin, count), numbers}, nullptr, task, solved);
    learned(footprints.subspan(begin, count), solved);
  }
}

// What its rows have told their items stays as it is.
void TaskSolver::Renew(const Snapshot& snapshot, Task& task) {
  std::vector<Footprint> footprints;
  ReadFootprints(snapshot.trail_layout(), task.trail.open, footprints);
  Task renewed;
  Relearn(snapshot, footprints, task.trail.open.data(), renewed, [](auto, const auto&) {});
  renewed.stamp = task.stamp;
  renewed.attributes = std::move(task.attributes);
  renewed.trail = std::move(task.trail);
  renewed.tastes = std::move(task.tastes);
  renewed.filters.clear();
  task = std::move(renewed);
}

}  // namespace priorstream::learn::linear
