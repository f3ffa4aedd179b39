#ifndef PRIORSTREAM_LEARN_WIDE_EFFECTS_H_
#define PRIORSTREAM_LEARN_WIDE_EFFECTS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/likelihood.h"
#include "learn/wide/age.h"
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

using Pair = double __attribute__((vector_size(16)));

// One of a row's effects, as the row finds it.
struct Effect {
  explicit Effect(std::uint64_t of_key) : key(of_key) {}

  int group() const { return EffectTable::GroupOf(key); }
  double mean() const { return means[0]; }
  double variance() const { return variances[0] + left[0] * left[0] * variances[1]; }

  std::uint64_t key;
  // Of its entry, or `EffectTable::kNone`.
  std::uint32_t number = EffectTable::kNone;
  int rarity = 0;
  // Each is first of the effect, given its prior mean, and then of that mean. The two follow the
  // same rules, so one instruction serves both. `left` is the share that is left to the prior.
  Pair means = {};
  Pair variances = {};
  Pair left = {};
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
  const Age& age() const { return age_; }
  // As `FadingCount::Add`, for all the model's rows.
  double CountRows(std::uint64_t rows, int count) { return recent_rows_.Add(rows, count, age_); }
  // Whether a column's value has an effect in memory.
  bool Has(int column, std::uint64_t value) const;
  bool HasItemPairs() const { return awake_items_ > 0; }
  // Makes the groups of the columns that have joined.
  void Widen(int columns);

  // A row's effects are found in three steps, each of which is quicker a while after the last.
  // `List` makes `out` their keys; `kItemPairs` leaves out the rest. `Read` returns their sum.
  enum class Among : std::uint8_t { kAll, kItemPairs };
  void List(const Cells& cells, std::vector<Effect>& out, Among among) const;
  void Guess(std::span<Effect> effects) const;
  gibbs::Moments Read(std::span<Effect> effects) const;
  // A list holds, whatever is learned, until this changes.
  std::uint64_t listing() const { return listing_; }

  // For the effects that have just been `Read`, and so many half-lives after the last row. Makes
  // `sent` a list for `ReadRow`.
  void Learn(std::span<const Effect> effects, const Lesson& lesson, double half_lives,
             std::vector<double>& sent);
  // An effect that has lost its place since has lost the messages too.
  bool Holds(const Told& told) const;
  void TakeBack(const Told& told);

  // In effects_group.cc. Every copy in a group adds the others' messages. The leader also learns
  // the groups from them, and the members adopt those.
  bool Fits(const exchange::Note& note) const;
  void Hear(const exchange::Note& note, bool leads);
  // So many half-lives have passed in other members' rows.
  void Pass(double half_lives);
  // As `Load`, but for what goes with this copy's table.
  bool Adopt(const state::Effects& stored, int columns);

  void Describe(v1::StatsReply::Shared& out) const;
  std::size_t MemoryBytes() const { return groups_.capacity() * sizeof(Group); }
  void Save(state::Effects& stored) const;
  bool Load(const state::Effects& stored, int columns);

 private:
  double FirstPairVariance() const;
  // Makes `sent_` their messages, and tells their groups.
  void Tell(std::span<const Effect> effects, const Lesson& lesson);
  // In place of `WriteRow`, and before any of `sent_` is dropped.
  void Announce(std::span<const Effect> effects, const Lesson& lesson, std::vector<double>& sent);
  void Announce(const Told& told) const;
  // Of its entry, or `EffectTable::kNone` if that does not hold it.
  std::uint32_t NumberOf(const Told& told) const;
  // Makes entries for those that had none, and drops from `sent_` any that this displaces.
  void Place(std::span<const Effect> effects);
  void Rebase();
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
  std::uint64_t listing_ = 0;
  // Those that have sent messages.
  std::uint64_t rows_ = 0;
  // Counts rows, but slowly where events are rare.
  double clock_ = 0;
  double next_review_;
  // Of the rows since the last review.
  double information_ = 0;
  Age age_;
  FadingCount recent_rows_;
  Budget budget_;
  // Of the row at hand.
  std::vector<Sent> sent_;
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_EFFECTS_H_
