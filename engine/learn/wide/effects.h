#ifndef PRIORSTREAM_LEARN_WIDE_EFFECTS_H_
#define PRIORSTREAM_LEARN_WIDE_EFFECTS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/likelihood.h"
#include "learn/wide/budget.h"
#include "learn/wide/cells.h"
#include "learn/wide/effect_table.h"
#include "learn/wide/group.h"
#include "learn/wide/lesson.h"
#include "learn/wide/told.h"
#include "priorstream/v1/service.pb.h"

// Shared columns. Each value, and each pair of values, has a Gaussian effect; a row sees their sum
// as an offset with extra noise, and sends each a message. Variances are relative to the noise.
// docs/model.md has the rules.
namespace priorstream::learn::wide {

namespace state {
class Effects;
}

// One of a row's effects, as the row finds it.
struct Effect {
  std::uint64_t key;
  // Of its entry, or `EffectTable::kNone`.
  std::uint32_t number;
  std::uint16_t group;
  std::uint16_t rarity;
  // Given its prior mean, which is `prior` and has the share `left` in `own.mean`.
  gibbs::Moments own;
  gibbs::Moments prior;
  double left;

  double variance() const { return own.variance + left * left * prior.variance; }
};

// All that shared columns have learned. Const methods may run concurrently with each other.
class Effects {
 public:
  // The table outlives this, which alone changes it.
  Effects(const v1::ModelOptions& options, EffectTable& table);

  int columns() const { return columns_; }
  std::span<const Group> groups() const { return groups_; }
  int GroupOf(int column) const { return awake_[column]; }
  std::uint64_t ValuesOf(int group) const { return table_.CountOfGroup(group); }
  std::uint64_t rows() const { return rows_; }
  // Whether a column's value has an effect in memory.
  bool Has(int column, std::uint64_t value) const;
  bool HasItemPairs() const { return awake_items_ > 0; }
  // Makes the groups of the columns that have joined.
  void Widen(int columns);

  // These two, in this order and each a while before the next, make a `Forecast` quicker. They take
  // a row's (column, value) pairs.
  void PrefetchIndex(std::span<const double> pairs) const;
  void PrefetchEntries(std::span<const double> pairs) const;

  // Makes `out` the row's effects, and returns their sum. `kItemPairs` leaves out the rest.
  enum class Among : std::uint8_t { kAll, kItemPairs };
  gibbs::Moments Forecast(const Cells& cells, std::vector<Effect>& out,
                          Among among = Among::kAll) const;
  // For the effects that `Forecast` has just given. Makes `sent` a list for `ReadRow`.
  void Learn(std::span<Effect> effects, const Lesson& lesson, std::vector<double>& sent);
  // An effect that has lost its place since has lost the messages too.
  bool Holds(const Told& told) const;
  void TakeBack(const Told& told);

  void Describe(v1::StatsReply::Shared& out) const;
  std::size_t MemoryBytes() const { return groups_.capacity() * sizeof(Group); }
  void Save(state::Effects& stored) const;
  bool Load(const state::Effects& stored, int columns);

 private:
  std::uint64_t KeyOf(int column, std::uint64_t value) const {
    return EffectTable::KeyOf(GroupOf(column), value << (64 - kValueBits));
  }
  double FirstPairVariance() const;
  // After a row with so much information.
  void Tick(double precision);
  void ListAwake();

  EffectTable& table_;
  const bool pairs_;
  const bool items_;
  int columns_ = 0;
  std::vector<Group> groups_;
  // The numbers of the groups in use: columns, then pairs, and last those with the item.
  std::vector<std::uint16_t> awake_;
  std::size_t awake_items_ = 0;
  // Those that have sent messages.
  std::uint64_t rows_ = 0;
  // Counts rows, but slowly where events are rare.
  double clock_ = 0;
  double next_review_;
  // Of the rows since the last review.
  double information_ = 0;
  Budget budget_;
  // Kept for its memory.
  std::vector<Sent> sent_;
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_EFFECTS_H_
