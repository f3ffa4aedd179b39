#ifndef PRIORSTREAM_LEARN_CHOICE_HISTORY_H_
#define PRIORSTREAM_LEARN_CHOICE_HISTORY_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "learn/learner.h"

// What choice loss keeps of a task. Its record has a head, a hash table of how often it has had
// each item, and its newest rows. The rest of its trail is in pages, which only `Retract` and
// `ForgetTask` read.
namespace priorstream::learn::choice {

// A task's latest rows, on which its scores rest.
inline constexpr std::size_t kWindow = 20;
inline constexpr double kUntimed = HUGE_VAL;

// A row as it was learned.
struct Choice {
  double weight = 1;
  double time = kUntimed;
  // The model's, when the row came.
  double clock = 0;
  std::uint32_t item = 0;
  // See influence.h.
  float strength = 1;
  float pace = 1;
  float sent = 1;
};

class History {
 public:
  enum Field : std::uint8_t {
    kRows,
    kWeight,
    kDistinct,
    // See `Influence::Pace`.
    kSpent,
    kLastRow,
    // The number of its rows before the first page, and before the first in the record.
    kDropped,
    kPaged,
    // The latest time among all the rows that it has had, or `kUntimed`.
    kNewest,
    kSlots,
    kFields,
  };

  explicit History(const TaskRecord& record) : record_(record) {}

  double Get(Field field) const { return record_.empty() ? 0 : record_[field]; }
  std::uint64_t Count(Field field) const { return static_cast<std::int64_t>(Get(field)); }
  std::uint64_t rows() const { return Count(kRows); }

  // How often it has had the item, in all its rows.
  std::uint32_t Times(std::uint32_t item) const {
    if (record_.empty()) return 0;
    return static_cast<std::uint32_t>(Slot(SlotOf(item)) >> kItemBits);
  }
  // The item in one of `kSlots`, or -1.
  std::int64_t ItemIn(std::size_t slot) const { return (Slot(slot) & kItemMask) - 1; }
  // Where the item is, or would go.
  std::size_t SlotOf(std::uint32_t item) const {
    const std::uint64_t slots = Count(kSlots);
    std::size_t slot = (item * 0x9E3779B9U) * slots >> 32;
    while (ItemIn(slot) != item && ItemIn(slot) >= 0) slot = slot + 1 == slots ? 0 : slot + 1;
    return slot;
  }
  static double Filled(std::uint32_t item, std::int64_t times);

  // Copies its last rows, as many as it has and as fit, the oldest first. Returns their number.
  std::size_t Latest(std::span<Choice> out) const;

 private:
  // A slot is a whole number: the times, above the item's number plus one.
  static constexpr int kItemBits = 26;
  static constexpr std::int64_t kItemMask = (std::int64_t{1} << kItemBits) - 1;

  std::int64_t Slot(std::size_t slot) const {
    return static_cast<std::int64_t>(record_[kFields + slot]);
  }

  const TaskRecord& record_;
};

// To the record alone.
void Append(const Choice& row, TaskRecord& record);
// Moves older rows from the record to pages, and drops those that are past the trail.
void TurnPages(std::string_view task, std::uint32_t trail_rows, TaskRecord& record, Host& host);
void DropTrail(std::string_view task, const TaskRecord& record, Host& host);

// All the rows that a task still has.
struct Trail {
  std::vector<Choice> rows;
  // Those before this one cannot be taken back: the rows that they were paired with are gone.
  std::size_t first = 0;
};
absl::StatusOr<Trail> ReadTrail(std::string_view task, const TaskRecord& record,
                                const Pages& pages);
// A task's first rows outlast its trail, for `ForgetTask` alone: it is in those that a bot has its
// influence. These two are for a model with a trail, and for the rows that have left it.
absl::StatusOr<std::vector<Choice>> ReadFirstRows(std::string_view task, const TaskRecord& record,
                                                  const Pages& pages);
void DropFirstRows(std::string_view task, const TaskRecord& record, Host& host);
// Leaves the task with `kept` for its trail, and all of it in the record. It has lost `gone`.
void Rewrite(std::span<const Choice> kept, std::span<const Choice> gone, TaskRecord& record);

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_HISTORY_H_
