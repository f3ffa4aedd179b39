#include "learn/linear/items.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "learn/linear/state.pb.h"

namespace priorstream::learn::linear {

Items::Items(const v1::ItemOptions& options)
    : effects_(!options.no_effects()),
      mood_(!options.no_mood()),
      persistence_(std::exp(-1 / parameters_[kMoodLife])) {}

gibbs::Moments Items::Effect(std::uint64_t item) const {
  if (!effects_) return {};
  const auto it = table_.find(item);
  const Messages messages = it == table_.end() ? Messages{} : it->second;
  const double variance = 1 / (messages.precision + 1 / parameters_[kEffectVariance]);
  return {variance * messages.pull, variance};
}

void Items::Learn(const ItemNews& news) {
  const gibbs::Moments effect = Effect(news.item);
  // Derivatives of the row's predicted mean, and of its variance in the first parameter.
  const double shrinkage = effect.variance / parameters_[kEffectVariance];
  const Vector3 mean_slope(effect.mean * shrinkage / parameters_[kEffectVariance],
                           news.mood_variance_slope,
                           news.mood_persistence_slope * persistence_ / parameters_[kMoodLife]);
  const double variance_slope = shrinkage * shrinkage / news.variance;
  const double precision = 1 / (news.variance * news.noise);
  Vector3 score = news.innovation * precision * mean_slope;
  Eigen::Matrix3d information = precision * mean_slope * mean_slope.transpose();
  score[0] += 0.5 * variance_slope * (news.innovation * news.innovation * precision - 1);
  information(0, 0) += 0.5 * variance_slope * variance_slope;
  if (score.allFinite() && information.allFinite()) {
    score_ += score;
    information_ += information;
  }
  if (!effects_) return;
  const double message = 1 / std::max(news.variance - effect.variance, 1e-12 * news.variance);
  Messages& messages = table_[news.item];
  messages.precision += message;
  messages.pull += message * (news.innovation + effect.mean);
}

void Items::Step() {
  // The variances step on their own scale, so that they can leave 0 again, and
  // the life on its log. The ridge is a prior spread of about 0.3, 0.2 and 1.
  const Vector3 ridge(10, 25, 1);
  const gibbs::Vector step =
      gibbs::Solve(information_ + Eigen::Matrix3d(ridge.asDiagonal()), score_);
  const Vector3 moved(parameters_[0] + step[0], parameters_[1] + step[1],
                      parameters_[kMoodLife] * std::exp(std::min(step[kMoodLife], 1.0)));
  if (moved.allFinite()) {
    const Vector3 low = (parameters_ / 1.5).cwiseMax(Vector3(1e-4, 1e-4, 1));
    const Vector3 high = (parameters_ * 1.5 + Vector3(0.01, 0.01, 0)).cwiseMin(1e4);
    parameters_ = moved.cwiseMax(low).cwiseMin(high);
    persistence_ = std::exp(-1 / parameters_[kMoodLife]);
  }
  score_.setZero();
  // The slopes leave out how the task's level makes up for a change, so the
  // information is too high, and with all of it the steps would stall.
  information_ *= 0.8;
}

void Items::Describe(double noise, v1::Candidate& candidate) const {
  auto& parameters = *candidate.mutable_parameters();
  if (effects_) {
    parameters["items"] = static_cast<double>(size());
    parameters["item_variance"] = noise * parameters_[kEffectVariance];
  }
  if (mood_) {
    parameters["mood_variance"] = noise * mood_variance();
    parameters["mood_life_rows"] = parameters_[kMoodLife];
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
  stored.mutable_parameters()->Assign(parameters_.begin(), parameters_.end());
  stored.mutable_score()->Assign(score_.begin(), score_.end());
  stored.mutable_information()->Assign(information_.data(),
                                       information_.data() + information_.size());
}

bool Items::Load(const state::Items& stored) {
  const int count = stored.hashes_size();
  if (stored.precisions_size() != count || stored.pulls_size() != count ||
      stored.parameters_size() != kParameters || stored.score_size() != kParameters ||
      stored.information_size() != information_.size()) {
    return false;
  }
  table_.reserve(count);
  for (int i = 0; i < count; ++i)
    table_[stored.hashes(i)] = {stored.precisions(i), stored.pulls(i)};
  parameters_ = Vector3::Map(stored.parameters().data());
  persistence_ = std::exp(-1 / parameters_[kMoodLife]);
  score_ = Vector3::Map(stored.score().data());
  information_ = Eigen::Matrix3d::Map(stored.information().data());
  return true;
}

}  // namespace priorstream::learn::linear
