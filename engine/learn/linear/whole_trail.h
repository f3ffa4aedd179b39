#ifndef PRIORSTREAM_LEARN_LINEAR_WHOLE_TRAIL_H_
#define PRIORSTREAM_LEARN_LINEAR_WHOLE_TRAIL_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "learn/learner.h"
#include "learn/linear/trail.h"
#include "learn/wide/effects.h"

// The part of a trail that is in pages.
namespace priorstream::learn::linear {

// A task's trail with its pages read. The footprints point into `numbers`. Reusing one reuses
// its memory.
struct WholeTrail {
  // The task before the first of them.
  TaskRecord start;
  std::vector<double> numbers;
  std::vector<Footprint> footprints;

  absl::Status Read(const TrailLayout& layout, std::string_view id, const Trail& trail,
                    const Pages& pages);
};

// What a task's rows from before its trail have told one item.
struct OldItem {
  double item;
  double rows;
  SharedTable::Message sent;
};
// In order of number.
absl::StatusOr<std::vector<OldItem>> ReadOldItems(std::string_view id, const Trail& trail,
                                                  const Pages& pages);
// What they have told shared columns.
absl::StatusOr<wide::OldRows> ReadOldRows(std::string_view id, const Pages& pages);

// Writes what `TurnPages` gave. Rows that leave the trail are added to those two, and returned if
// they have items. `effects` is null while no column is shared.
std::vector<factors::Lesson> WritePages(const TrailLayout& layout, std::string_view id,
                                        std::span<const Page> pages, const wide::Effects* effects,
                                        Host& host);
void DropTrail(std::string_view id, const Trail& trail, Host& host);

// The numbers of the items in all of a task's rows, with repeats.
absl::StatusOr<std::vector<std::uint32_t>> ItemsHad(const TrailLayout& layout, std::string_view id,
                                                    const Trail& trail, const Pages& pages);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_WHOLE_TRAIL_H_
