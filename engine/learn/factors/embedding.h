#ifndef PRIORSTREAM_LEARN_FACTORS_EMBEDDING_H_
#define PRIORSTREAM_LEARN_FACTORS_EMBEDDING_H_

#include <algorithm>
#include <cstddef>
#include <vector>

// The low-rank part of a score: a task's tastes times an item's embedding. docs/model.md has the
// method. Both are vectors of floats, and their first two coordinates mend the linear model, whose
// effects and levels are fixed as rows arrive.
namespace priorstream::learn::factors {

// Here a task's tastes are 1, so an embedding holds a correction to its item's effect.
inline constexpr int kItemCoordinate = 0;
// Here an embedding is `kLevelScale`, so tastes hold a correction to their task's level.
inline constexpr int kTaskCoordinate = 1;
inline constexpr float kLevelScale = 0.2F;
inline constexpr int kFirstTaste = 2;
inline constexpr int kNarrowest = 8;

// Makes a square matrix wider, with zeros.
inline void CopyCorner(const float* from, std::ptrdiff_t from_width, float* to,
                       std::ptrdiff_t to_width) {
  for (std::ptrdiff_t a = 0; a < from_width; ++a) {
    std::copy_n(from + a * from_width, from_width, to + a * to_width);
  }
}

// A view of an item's `state`. That is empty, or holds the width, four vectors and, once a task
// has told the item anything, the matrix of the messages' summed precision.
template <class State>
class EmbeddingOf {
 public:
  explicit EmbeddingOf(State& state) : state_(state) {}

  int width() const { return state_.empty() ? 0 : static_cast<int>(state_[0]); }
  bool has_sums() const { return state_.size() > SizeOf(width(), false); }

  auto* mean() const { return Vector(0); }
  // Coordinates are taken as independent.
  auto* variance() const { return Vector(1); }
  // The prior's mean, from the item's features. In place of the task's coordinate it has that of
  // the item's effect, in the label's units.
  auto* prior() const { return Vector(2); }
  auto* pull() const { return Vector(3); }
  auto* precision() const { return Vector(4); }

  double effect_prior() const { return state_.empty() ? 0 : prior()[kTaskCoordinate]; }

  static std::size_t SizeOf(std::size_t width, bool sums) {
    return 1 + width * (4 + (sums ? width : 0));
  }

 private:
  auto* Vector(std::ptrdiff_t number) const { return state_.data() + 1 + number * width(); }

  State& state_;
};
using Embedding = EmbeddingOf<std::vector<float>>;
using ConstEmbedding = EmbeddingOf<const std::vector<float>>;

}  // namespace priorstream::learn::factors

#endif  // PRIORSTREAM_LEARN_FACTORS_EMBEDDING_H_
