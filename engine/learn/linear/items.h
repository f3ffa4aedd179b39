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

// What one learned row says of its item and of the mood's parameters.
struct ItemNews {
  std::uint64_t item = 0;
  // The label less its prediction, and its variance relative to the noise.
  double innovation = 0;
  double variance = 1;
  double noise = 1;
  // Of the predicted mood, in its variance and in its persistence.
  double mood_variance_slope = 0;
  double mood_persistence_slope = 0;
  // The prior's mean slope on the effect. What it explains is the item's too:
  // otherwise the effects could shrink while the slope grew.
  double shared_slope = 0;
};

// A Gaussian effect for each item, shared by all tasks, and the parameters of the
// item terms. A row sees its item's effect as an offset with extra noise, and
// sends it a Gaussian message. Items are known by a 64-bit hash of their id, and
// variances are relative to the noise.
//
// No rows are kept. The effects' variance maximises the likelihood of the messages,
// summed in classes of like precision. The mood's variance and life follow the
// rows' innovations by recursive Gauss-Newton steps.
class Items {
 public:
  static constexpr std::size_t kLimit = std::size_t{1} << 25;

  explicit Items(const v1::ItemOptions& options);

  bool has_mood() const { return mood_; }
  std::size_t size() const { return table_.size(); }
  bool Knows(std::uint64_t item) const { return table_.contains(item); }

  // The posterior of the item's effect.
  gibbs::Moments Effect(std::uint64_t item) const;
  double mood_variance() const { return mood_variance_; }
  double mood_persistence() const { return persistence_; }

  void Learn(const ItemNews& news);
  // Moves the parameters by the rows since the last step.
  void Step(double noise, double rows_a_task);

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
  static constexpr int kClasses = 48;

  void Classify(const Messages& messages, double sign);
  void StepEffects(double noise);
  void StepMood(double longest_life);

  bool effects_;
  bool mood_;
  absl::flat_hash_map<std::uint64_t, Messages> table_;
  double effect_variance_ = 0.2;
  // By class: the items, and the sums of their messages' variance and squared mean.
  gibbs::Matrix classes_ = gibbs::Matrix::Zero(3, kClasses);
  double mood_variance_ = 0.1;
  // The number of rows over which a mood falls to 1/e.
  double mood_life_ = 10;
  double persistence_;
  gibbs::Vector mood_score_ = gibbs::Vector::Zero(2);
  gibbs::Matrix mood_information_ = gibbs::Matrix::Zero(2, 2);
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_ITEMS_H_
