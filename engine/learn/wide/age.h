#ifndef PRIORSTREAM_LEARN_WIDE_AGE_H_
#define PRIORSTREAM_LEARN_WIDE_AGE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace priorstream::learn::wide {

// The half-lives that a model's effects have lived. Old messages are not made smaller as they fade,
// which would touch every entry: new ones are made larger. Only now and then are all the sums
// brought back to size.
class Age {
 public:
  Age() = default;
  Age(double now, double base) : now_(now), base_(base), weight_(WeightAt(now)) {}

  double now() const { return now_; }
  // The age at which a message has the weight 1 in the sums.
  double base() const { return base_; }
  double weight() const { return weight_; }
  double WeightAt(double age) const { return age == base_ ? 1 : std::exp2(age - base_); }
  // A sum with less precision than this has faded to nothing.
  double spent() const { return now_ > 0 ? 1e-9 * weight_ : 0; }

  void Pass(double half_lives) {
    if (half_lives > 0) *this = {now_ + std::min(half_lives, kSpan), base_};
  }
  // Catches up with another copy's.
  void Reach(double now) {
    if (now <= now_) return;
    *this = {now, base_};
    weight_ = std::min(weight_, std::exp2(2 * kSpan));
  }
  bool IsRebaseDue() const { return now_ - base_ >= kSpan; }
  // Returns what all sums must be multiplied by.
  double Rebase() {
    base_ = now_;
    return 1 / std::exchange(weight_, 1);
  }

 private:
  // Nothing is left after so many, and twice as many do not overflow a sum.
  static constexpr double kSpan = 256;

  double now_ = 0;
  double base_ = 0;
  double weight_ = 1;
};

// A count of rows that fade, in one number: its log to base 2, plus the age.
struct FadingCount {
  // 0 until they begin to fade.
  double log = 0;

  // Adds `count` rows to so many, and returns what was left of those.
  double Add(std::uint64_t rows, int count, const Age& age) {
    if (age.now() == 0) return static_cast<double>(rows);
    const double left = log == 0 ? static_cast<double>(rows) : std::exp2(log - age.now());
    log = std::log2(left + count) + age.now();
    return left;
  }
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_AGE_H_
