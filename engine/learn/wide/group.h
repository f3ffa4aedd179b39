#ifndef PRIORSTREAM_LEARN_WIDE_GROUP_H_
#define PRIORSTREAM_LEARN_WIDE_GROUP_H_

#include <array>
#include <cstdint>

#include "learn/shared_table.h"

namespace priorstream::learn::wide {

namespace state {
class Group;
}

// A prior variance, relative to the noise. Its log follows the rows' progressive score by AdaGrad.
struct Variance {
  double value = 1;
  // Since the last step, and the sum of the squares of those before.
  double score = 0;
  double squares = 0;

  void Step();
};

// What the effects of one column, or of one pair of columns, have in common.
struct Group {
  static constexpr int kAlone = -1;
  static constexpr int kItem = -2;
  // Values that are new, and those with 1, 2 to 3, ... and 64 or more rows.
  static constexpr int kRarities = 8;

  int first = 0;
  // A column, `kAlone` or `kItem`.
  int second = kAlone;
  Variance of_effects;
  // Rare values are not average ones, so each class of rarity has its own prior mean.
  Variance of_means;
  std::array<SharedTable::Message, kRarities> means = {};
  // Those that it has ever had.
  std::uint64_t messages = 0;
  std::uint64_t values = 0;
  // What it has added to the labels' log density: in all, and lately.
  double gain = 0;
  double recent_gain = 0;
  // What a pair must lately have gained.
  double bar = 0;
  // The reviews since a pair woke or, while it is dormant, minus those until it does.
  int age = 0;

  bool IsPair() const { return second != kAlone; }
  bool IsDormant() const { return age < 0; }
  void Start(double variance);
  // For a pair, after rows with so much information. It wakes with at least `variance`, and sleeps
  // for `rest` reviews.
  void Review(double information, double variance, int rest);

  void Save(state::Group& stored) const;
  bool Load(const state::Group& stored);
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_GROUP_H_
