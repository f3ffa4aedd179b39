#ifndef PRIORSTREAM_LEARN_LINEAR_ITEMS_H_
#define PRIORSTREAM_LEARN_LINEAR_ITEMS_H_

#include <cstddef>

#include "gibbs/algebra.h"
#include "gibbs/likelihood.h"
#include "learn/factors/embedding.h"
#include "learn/factors/tastes.h"
#include "learn/shared_table.h"
#include "priorstream/v1/model.pb.h"

// The item terms. Each item has a Gaussian effect, shared by all tasks: a row sees it as
// an offset with extra noise, and sends it a message. Each task has a mood. Variances are
// relative to the noise.
//
// The effects' variance maximises the likelihood of the messages,
// summed in classes of like precision. The mood's variance and life follow the
// rows' innovations by recursive Gauss-Newton steps.
namespace priorstream::learn::linear {

namespace state {
class Items;
}

// What one learned row says of its item and of the mood's parameters.
struct ItemNews {
  SharedTable::Message message;
  // Of the predicted mood, in its variance and in the log of its life.
  Eigen::Vector2d mood_slope = {0, 0};
  // The label less its prediction, and the inverse of that's variance in the user's units.
  double innovation = 0;
  double precision = 0;
  factors::Clue clue = {};
};

// What the rows' news add up to.
class ItemSums {
 public:
  // `entry` is the item's, before it takes the message; null without effects.
  void Add(const ItemNews& news, const SharedTable::Entry* entry);
  // A copy to make the next version from. This one goes on without the mood's part.
  ItemSums Take();

  // Adds the mood's part of sums that were saved. False if there is none.
  bool AddMoods(const state::Items& stored);

  void Save(state::Items& stored) const;
  bool Load(const state::Items& stored);

 private:
  friend class ItemTerms;
  static constexpr int kClasses = 48;

  void Classify(const SharedTable::Message& sum, double sign);

  // By class: the items, and the sums of their messages' variance and squared mean.
  Eigen::Matrix<double, 3, kClasses> classes_ = decltype(classes_)::Zero();
  Eigen::Vector2d mood_score_ = {0, 0};
  Eigen::Matrix2d mood_information_ = Eigen::Matrix2d::Zero();
};

// Their parameters, at one version.
class ItemTerms {
 public:
  explicit ItemTerms(const v1::ItemOptions& options);

  bool has_effects() const { return effects_; }
  bool has_mood() const { return mood_; }
  double mood_variance() const { return mood_variance_; }
  double mood_life() const { return mood_life_; }
  double mood_persistence() const { return persistence_; }

  // The posterior of an item's effect, given the sum of its messages or null.
  gibbs::Moments Effect(const SharedTable::Message* sum) const {
    if (sum == nullptr || !effects_) return {0, effects_ ? effect_variance_ : 0};
    const double variance = effect_variance_ / (sum->precision * effect_variance_ + 1);
    return {variance * sum->pull, variance};
  }

  // The sum with the prior mean that the item's features give it.
  SharedTable::Message WithPrior(SharedTable::Message sum, const SharedTable::Entry& item) const {
    if (!item.features.empty()) {
      sum.pull += factors::ConstEmbedding(item.state).effect_prior() / effect_variance_;
    }
    return sum;
  }

  // Moves the parameters by the rows since the last step.
  void Step(const ItemSums& sums, double noise, double rows_a_task);

  void Describe(std::size_t items, double noise, v1::Candidate& candidate) const;
  void Save(state::Items& stored) const;
  bool Load(const state::Items& stored);

 private:
  void StepEffects(const ItemSums& all, double noise);
  void StepMood(const ItemSums& sums, double longest_life);

  bool effects_;
  bool mood_;
  double effect_variance_ = 0.2;
  double mood_variance_ = 0.1;
  // The number of rows over which a mood falls to 1/e.
  double mood_life_ = 10;
  double persistence_;
  Eigen::Matrix2d mood_information_ = Eigen::Matrix2d::Zero();
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_ITEMS_H_
