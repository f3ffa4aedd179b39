#ifndef PRIORSTREAM_LEARN_LINEAR_ITEMS_H_
#define PRIORSTREAM_LEARN_LINEAR_ITEMS_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "gibbs/algebra.h"
#include "gibbs/likelihood.h"
#include "priorstream/v1/model.pb.h"

namespace priorstream::learn::linear {

namespace state {
class Items;
}

// What one learned row says of its item and of the item terms' parameters.
// Variances are relative to the noise.
struct ItemNews {
  std::uint64_t item = 0;
  // The label less its prediction, and that difference's variance.
  double innovation = 0;
  double variance = 1;
  double noise = 1;
  // Of the predicted mood, in its variance and in its persistence.
  double mood_variance_slope = 0;
  double mood_persistence_slope = 0;
};

// A Gaussian effect for each item, shared by all tasks, and the parameters of the
// item terms. A row sees its item's effect as an offset with extra noise, and
// sends it a Gaussian message. Items are known by a 64-bit hash of their id.
//
// The effects' variance and the mood's variance and life are learned from the
// rows' innovations by recursive Gauss-Newton steps, so no rows are kept.
class Items {
 public:
  static constexpr std::size_t kLimit = std::size_t{1} << 25;

  explicit Items(const v1::ItemOptions& options);

  bool has_mood() const { return mood_; }
  std::size_t size() const { return table_.size(); }
  bool Knows(std::uint64_t item) const { return table_.contains(item); }

  // The posterior of the item's effect; its variance is relative to the noise.
  gibbs::Moments Effect(std::uint64_t item) const;
  double mood_variance() const { return parameters_[kMoodVariance]; }
  double mood_persistence() const { return persistence_; }

  void Learn(const ItemNews& news);
  // Moves the parameters by the rows since the last step.
  void Step();

  void Describe(double noise, v1::Candidate& candidate) const;
  void Save(state::Items& stored) const;
  bool Load(const state::Items& stored);
  std::size_t MemoryBytes() const { return table_.capacity() * (1 + 8 + sizeof(Messages)); }

 private:
  // The product of an item's messages, without the prior.
  struct Messages {
    double precision = 0;
    double pull = 0;
  };
  enum Parameter { kEffectVariance, kMoodVariance, kMoodLife, kParameters };
  using Vector3 = Eigen::Matrix<double, kParameters, 1>;

  bool effects_;
  bool mood_;
  absl::flat_hash_map<std::uint64_t, Messages> table_;
  // The life is the number of rows over which a mood falls to 1/e.
  Vector3 parameters_{0.2, 0.1, 10};
  double persistence_;
  Vector3 score_ = Vector3::Zero();
  Eigen::Matrix3d information_ = Eigen::Matrix3d::Zero();
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_ITEMS_H_
