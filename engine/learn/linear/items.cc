#include "learn/linear/items.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "learn/linear/state.pb.h"
#include "meta/stored.h"

namespace priorstream::learn::linear {
namespace {

constexpr double kLeastVariance = 1e-4;
constexpr double kMostVariance = 1e4;

template <class Fixed>
bool Restore(const meta::state::Matrix& stored, Fixed& matrix) {
  if (stored.values_size() != matrix.size()) return false;
  std::ranges::copy(stored.values(), matrix.data());
  return true;
}

}  // namespace

void ItemSums::Add(const ItemNews& news, const SharedTable::Entry* entry) {
  const Eigen::Vector2d weighted = news.precision * news.mood_slope;
  if (std::isfinite(weighted.dot(news.mood_slope) * news.innovation)) {
    mood_score_ += news.innovation * weighted;
    mood_information_ += weighted.lazyProduct(news.mood_slope.transpose());
  }
  if (entry == nullptr) return;
  SharedTable::Message sum = entry->committed;
  Classify(sum, -1);
  sum += news.message;
  Classify(sum, 1);
}

// Each class spans a factor of 2 in precision. Below the first, an item says nothing.
void ItemSums::Classify(const SharedTable::Message& sum, double sign) {
  constexpr int kLeastExponent = -8;
  if (!(sum.precision >= 1.0 / (1 << -kLeastExponent))) return;
  // As std::ilogb, without a call.
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(sum.precision) >> 52) - 1023;
  auto sums = classes_.col(std::min(exponent - kLeastExponent, kClasses - 1));
  const double variance = 1 / sum.precision;
  const double mean = sum.pull * variance;
  sums += sign * Eigen::Vector3d(1, variance, mean * mean);
  if (sums[0] == 0) sums.setZero();
}

ItemSums ItemSums::Take() {
  ItemSums taken = *this;
  mood_score_.setZero();
  mood_information_.setZero();
  return taken;
}

bool ItemSums::AddMoods(const state::Items& stored) {
  ItemSums more;
  if (!Restore(stored.mood_score(), more.mood_score_) ||
      !Restore(stored.new_mood_information(), more.mood_information_)) {
    return false;
  }
  mood_score_ += more.mood_score_;
  mood_information_ += more.mood_information_;
  return true;
}

void ItemSums::Save(state::Items& stored) const {
  *stored.mutable_classes() = meta::Stored(gibbs::Matrix(classes_));
  *stored.mutable_mood_score() = meta::Stored(gibbs::Matrix(mood_score_));
  *stored.mutable_new_mood_information() = meta::Stored(gibbs::Matrix(mood_information_));
}

bool ItemSums::Load(const state::Items& stored) {
  return Restore(stored.classes(), classes_) && Restore(stored.mood_score(), mood_score_) &&
         (!stored.has_new_mood_information() ||
          Restore(stored.new_mood_information(), mood_information_));
}

ItemTerms::ItemTerms(const v1::ItemOptions& options)
    : effects_(!options.no_effects()),
      mood_(!options.no_mood()),
      persistence_(std::exp(-1 / mood_life_)) {}

void ItemTerms::Step(const ItemSums& sums, double noise, double rows_a_task) {
  if (effects_) StepEffects(sums, noise);
  // A mood that outlasted the tasks could not be told from their level.
  if (mood_) StepMood(sums, std::max(rows_a_task / 3, 5.0));
}

// Fisher scoring: a mean of each item's excess over its message's variance, with
// the weight 1 / (total variance)^2. Two imagined items hold it near its start.
void ItemTerms::StepEffects(const ItemSums& all, double noise) {
  for (int step = 0; step < 5; ++step) {
    double excess = 2 * 0.2;
    double total = 2;
    for (const auto& sums : all.classes_.colwise()) {
      if (sums[0] == 0) continue;
      const double weight = std::pow(effect_variance_ + sums[1] / sums[0], -2);
      excess += weight * (sums[2] / noise - sums[1]);
      total += weight * sums[0];
    }
    if (!std::isfinite(excess / total)) return;
    effect_variance_ = std::clamp(excess / total, kLeastVariance, kMostVariance);
  }
}

// The variance steps on its own scale, so that it can leave 0 again, and the life
// on its log. The ridge is a prior spread of about 0.2 and 1.
void ItemTerms::StepMood(const ItemSums& sums, double longest_life) {
  mood_information_ += sums.mood_information_;
  gibbs::Matrix information = mood_information_;
  information.diagonal() += Eigen::Vector2d(25, 1);
  const gibbs::Vector step = gibbs::Solve(information, sums.mood_score_);
  if (step.allFinite()) {
    const double moved = std::clamp(step[0], -mood_variance_ / 3, mood_variance_ / 2 + 0.01);
    mood_variance_ = std::clamp(mood_variance_ + moved, kLeastVariance, kMostVariance);
    mood_life_ =
        std::clamp(mood_life_ * std::exp(std::clamp(step[1], -0.4, 0.4)), 1.0, longest_life);
    persistence_ = std::exp(-1 / mood_life_);
  }
  // The slopes leave out how the task's level makes up for a change, so the
  // information is too high, and with all of it the steps would stall.
  mood_information_ *= 0.8;
}

void ItemTerms::Describe(std::size_t items, double noise, v1::Candidate& candidate) const {
  auto& parameters = *candidate.mutable_parameters();
  if (effects_) {
    parameters["items"] = static_cast<double>(items);
    parameters["item_variance"] = noise * effect_variance_;
  }
  if (mood_) {
    parameters["mood_variance"] = noise * mood_variance_;
    parameters["mood_life_rows"] = mood_life_;
  }
}

void ItemTerms::Save(state::Items& stored) const {
  stored.set_effect_variance(effect_variance_);
  stored.set_mood_variance(mood_variance_);
  stored.set_mood_life(mood_life_);
  *stored.mutable_mood_information() = meta::Stored(gibbs::Matrix(mood_information_));
}

bool ItemTerms::Load(const state::Items& stored) {
  effect_variance_ = stored.effect_variance();
  mood_variance_ = stored.mood_variance();
  mood_life_ = stored.mood_life();
  persistence_ = std::exp(-1 / mood_life_);
  return Restore(stored.mood_information(), mood_information_);
}

}  // namespace priorstream::learn::linear
