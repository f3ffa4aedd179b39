#ifndef PRIORSTREAM_LEARN_CHOICE_INFLUENCE_H_
#define PRIORSTREAM_LEARN_CHOICE_INFLUENCE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "learn/choice/history.h"
#include "learn/choice/item_state.h"
#include "learn/choice/state.pb.h"

// What a row counts for in all that tasks share. No one row or task can count for much.
namespace priorstream::learn::choice {

// A row counts for at most so many usual ones.
inline constexpr float kStrongest = 8;

class Influence {
 public:
  // Rows learned, those taken back among them.
  std::uint64_t rows() const { return state_.rows(); }
  // The sum of their paces. Trends fade by this, so that no one task can age them.
  double clock() const { return state_.clock(); }

  // A weight over the usual one, which follows the weights' median, up to `kStrongest`.
  float Strength(double weight) const;
  bool IsWild(double weight) const;
  // 1, until the task has lately had more than its allowance of rows: four times the usual length
  // of a task, and at least 128. Then it falls, so that its paces add up to at most twice that.
  // What a task has spent fades over 20,000 rows of other tasks.
  float Pace(const History& history) const;

  // For a row that `record` is about to get. Gives it its place in both.
  void Add(const Choice& row, TaskRecord& record);
  // Of that, the part that moves the clock and the usual weight on.
  void Count(const Choice& row);
  // For rows that `record` is about to lose.
  void Remove(std::span<const Choice> rows, TaskRecord& record);
  void RemoveTask(const History& history);

  const state::ChoiceLearner::Influence& state() const { return state_; }
  void Load(const state::ChoiceLearner::Influence& stored) { state_ = stored; }

 private:
  double Spent(const History& history) const;
  void Resize(double before, double after);

  state::ChoiceLearner::Influence state_;
};

// Sums of these are exact in a float, up to 16,384, and so what is taken back leaves nothing.
inline float Rounded(float amount) {
  constexpr float kSteps = 1024;
  return static_cast<float>(static_cast<int>(amount * kSteps * 2 + 1) >> 1) / kSteps;
}

// What a row adds to its item's count when its task has the item for the `times`-th time. For any
// weights and any number of times, that is less than 14 in all.
inline float Sent(const Choice& row, std::uint32_t times) {
  const auto k = static_cast<float>(times);
  return Rounded(row.pace * std::min(row.strength, kStrongest / k) / k);
}

// Calls `add(item, partner)` with what a row adds to pair counts, given the rows before it. It
// pairs with the latest row of each other item among the last ten.
template <class Add>
void ForEachPair(std::span<const Choice> before, const Choice& row, Add add) {
  constexpr std::size_t kReach = 10;
  for (std::size_t age = 0; age < std::min(before.size(), kReach); ++age) {
    const Choice& old = before[before.size() - 1 - age];
    if (old.item == row.item || std::ranges::count(before.last(age), old.item, &Choice::item) > 0) {
      continue;
    }
    const auto distance = static_cast<float>(1 + age);
    const float both = std::sqrt(old.sent * row.sent);
    const float near = Rounded(both / std::sqrt(distance));
    if (near == 0) continue;
    add(old.item, Partner{row.item, Rounded(both / distance), near});
    add(row.item, Partner{old.item, 0, near});
  }
}

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_INFLUENCE_H_
