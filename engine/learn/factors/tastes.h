#ifndef PRIORSTREAM_LEARN_FACTORS_TASTES_H_
#define PRIORSTREAM_LEARN_FACTORS_TASTES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/packing.h"

namespace priorstream::learn::factors {

// What a row leaves for the factors to explain, in the label's units: its label, or its site, less
// the rest of its score. It is fixed when the row arrives.
struct Clue {
  float residual = 0;
  // The noise's standard deviation; 0 if the row says nothing.
  float sd = 0;
};

// A row of a task that is revisited.
struct Lesson {
  std::uint32_t item;
  Clue clue;
  // The share of it that is left for the task itself.
  float freshness = 1;
};

// What the factors add to a row's score, in the label's units.
struct Term {
  float mean = 0;
  float sd = 0;
  // Of the mean: what every task gets from the item, and what this one does besides.
  float shared = 0;
  float tastes = 0;
};

// A vector and a symmetric matrix: a mean with its covariance or its second moments.
class Moments {
 public:
  int width() const { return width_; }
  float* mean() { return values_.data(); }
  const float* mean() const { return values_.data(); }
  float* matrix() { return mean() + width_; }
  const float* matrix() const { return mean() + width_; }
  std::span<float> values() { return values_; }
  std::span<const float> values() const { return values_; }

  // New coordinates get a mean of 0, and `diagonal` in the matrix.
  void Widen(int width, float diagonal);
  void Clear() {
    width_ = 0;
    values_.clear();
  }

  std::size_t PackedSize() const { return 1 + values_.size() / 2; }
  void Pack(gibbs::Packer& out) const;
  void Unpack(gibbs::Unpacker& in);

 private:
  int width_ = 0;
  std::vector<float> values_;
};

// A task's part in the factors.
struct Tastes {
  // Its posterior, with the covariance. Without a width it is the prior.
  Moments posterior;
  // Its place in the `Roster`, from 1; 0 if it has none.
  std::uint64_t place = 0;
  // The number of rows at which it is to be revisited out of turn.
  std::uint64_t due = 0;

  // Returns towards the prior, as if `left` of its evidence were left.
  void Fade(double left);

  std::size_t PackedSize() const { return 2 + posterior.PackedSize(); }
  void Pack(gibbs::Packer& out) const {
    out.Numbers(place, due);
    posterior.Pack(out);
  }
  void Unpack(gibbs::Unpacker& in) {
    place = in.Count();
    due = in.Count();
    posterior.Unpack(in);
  }
};

}  // namespace priorstream::learn::factors

#endif  // PRIORSTREAM_LEARN_FACTORS_TASTES_H_
