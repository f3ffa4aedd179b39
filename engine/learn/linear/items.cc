#include "learn/linear/items.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "learn/linear/state.pb.h"
#include "meta/stored.h"

namespace priorstream::learn::linear {
namespace {

constexpr double kLeastVariance = 1e-4;
constexpr double kMostVariance = 1e4;

}  // namespace

Items::Items(const v1::ItemOptions& options)
    : effects_(!options.no_effects()),
      mood_(!options.no_mood()),
      persistence_(std::exp(-1 / mood_life_)) {}

gibbs::Moments Items::Effect(std::uint64_t item) const {
  if (!effects_) return {};
  const auto it = table_.find(item);
  const Messages messages = it == table_.end() ? Messages{} : it->second;
  const double variance = 1 / (messages.precision + 1 / effect_variance_);
  return {variance * messages.pull, variance};
}

void Items::Learn(const ItemNews& news) {
  // Of the predicted mean, in the mood's variance and in the log of its life.
  const Eigen::Vector2d slope(news.mood_variance_slope,
                              news.mood_persistence_slope * persistence_ / mood_life_);
  const Eigen::Vector2d weighted = slope / (news.variance * news.noise);
  if (std::isfinite(weighted.dot(slope) * news.innovation)) {
    mood_score_ += news.innovation * weighted;
    mood_information_ += weighted.lazyProduct(slope.transpose());
  }
  if (!effects_) return;
  const gibbs::Moments effect = Effect(news.item);
  const double precision = 1 / std::max(news.variance - effect.variance, 1e-12 * news.variance);
  Messages& messages = table_[news.item];
  Classify(messages, -1);
  messages.precision += precision;
  messages.pull += precision * (news.innovation + (1 + news.shared_slope) * effect.mean);
  Classify(messages, 1);
}

// Each class spans a factor of 2 in precision. Below the first, an item says nothing.
void Items::Classify(const Messages& messages, double sign) {
  constexpr int kLeastExponent = -8;
  if (!(messages.precision >= std::ldexp(1, kLeastExponent))) return;
  auto sums = classes_.col(std::min(std::ilogb(messages.precision) - kLeastExponent, kClasses - 1));
  const double mean = messages.pull / messages.precision;
  sums += sign * Eigen::Vector3d(1, 1 / messages.precision, mean * mean);
  if (sums[0] == 0) sums.setZero();
}

void Items::Step(double noise, double rows_a_task) {
  if (effects_) StepEffects(noise);
  // A mood that outlasted the tasks could not be told from their level.
  if (mood_) StepMood(std::max(rows_a_task / 3, 5.0));
}

// Fisher scoring: a mean of each item's excess over its message's variance, with
// the weight 1 / (total variance)^2. Two imagined items hold it near its start.
void Items::StepEffects(double noise) {
  for (int step = 0; step < 5; ++step) {
    double excess = 2 * 0.2;
    double total = 2;
    for (const auto& sums : classes_.colwise()) {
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
void Items::StepMood(double longest_life) {
  gibbs::Matrix information = mood_information_;
  information.diagonal() += Eigen::Vector2d(25, 1);
  const gibbs::Vector step = gibbs::Solve(information, mood_score_);
  if (step.allFinite()) {
    const double moved = std::clamp(step[0], -mood_variance_ / 3, mood_variance_ / 2 + 0.01);
    mood_variance_ = std::clamp(mood_variance_ + moved, kLeastVariance, kMostVariance);
    mood_life_ =
        std::clamp(mood_life_ * std::exp(std::clamp(step[1], -0.4, 0.4)), 1.0, longest_life);
    persistence_ = std::exp(-1 / mood_life_);
  }
  mood_score_.setZero();
  // The slopes leave out how the task's level makes up for a change, so the
  // information is too high, and with all of it the steps would stall.
  mood_information_ *= 0.8;
}

void Items::Describe(double noise, v1::Candidate& candidate) const {
  auto& parameters = *candidate.mutable_parameters();
  if (effects_) {
    parameters["items"] = static_cast<double>(size());
    parameters["item_variance"] = noise * effect_variance_;
  }
  if (mood_) {
    parameters["mood_variance"] = noise * mood_variance_;
    parameters["mood_life_rows"] = mood_life_;
  }
}

void Items::Save(state::Items& stored) const {
  std::vector<std::pair<std::uint64_t, Messages>> sorted(table_.begin(), table_.end());
  std::ranges::sort(sorted, [](const auto& a, const auto& b) { return a.first < b.first; });
  for (const auto& [hash, messages] : sorted) {
    stored.add_hashes(hash);
    stored.add_precisions(messages.precision);
    stored.add_pulls(messages.pull);
  }
  stored.set_effect_variance(effect_variance_);
  *stored.mutable_classes() = meta::Stored(classes_);
  stored.set_mood_variance(mood_variance_);
  stored.set_mood_life(mood_life_);
  *stored.mutable_mood_score() = meta::Stored(mood_score_);
  *stored.mutable_mood_information() = meta::Stored(mood_information_);
}

bool Items::Load(const state::Items& stored) {
  const int count = stored.hashes_size();
  if (stored.precisions_size() != count || stored.pulls_size() != count ||
      stored.classes().values_size() != classes_.size()) {
    return false;
  }
  table_.reserve(count);
  for (int i = 0; i < count; ++i)
    table_[stored.hashes(i)] = {stored.precisions(i), stored.pulls(i)};
  effect_variance_ = stored.effect_variance();
  classes_ = meta::Restored(stored.classes());
  mood_variance_ = stored.mood_variance();
  mood_life_ = stored.mood_life();
  persistence_ = std::exp(-1 / mood_life_);
  mood_score_ = meta::Restored(stored.mood_score());
  mood_information_ = meta::Restored(stored.mood_information());
  return true;
}

}  // namespace priorstream::learn::linear
